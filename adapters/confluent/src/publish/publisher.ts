import { groupBy, messageOf, type Publisher, type PublishResult, systemRuntime, waitAtMost } from '@quittance/core';
import { checkTopic, isTopicName } from '@quittance/kafka';
import { newProducer } from '../client/library.ts';
import { type Access, type ConfluentConnectionOptions, checkAccess } from '../config/options.ts';
import { producerConfig } from '../config/roles.ts';
import { type OutgoingRecord, refused, Sender } from './sender.ts';

/** A cluster to publish to. */
export interface ConfluentPublisherOptions extends ConfluentConnectionOptions {
  /** Without it, each message's `destination` names its topic. */
  readonly topic?: string | undefined;
}

/** Leaves the last record its whole deadline within the 30 seconds that a call has. */
const CALL_MS = { start: 20_000, end: 29_000 };

const NOT_SENT = refused('It was not sent: the call ran out of time.');
const UNANSWERED: PublishResult = { status: 'unknown', reason: 'The broker gave no answer in time.' };

/** A record, and what is true of it just now. */
interface Progress {
  readonly record: OutgoingRecord;
  result: PublishResult;
}

async function attempt(sender: Sender, progress: Progress, startBy: number): Promise<PublishResult> {
  const { record } = progress;
  if (!isTopicName(record.destination)) return refused('The destination is not a valid name for a topic.', true);
  try {
    await sender.reach(record.destination);
  } catch (error) {
    // A topic that is missing may yet be created, so this is not permanent.
    return refused(messageOf(error));
  }
  if (performance.now() > startBy) return NOT_SENT;
  progress.result = UNANSWERED;
  return sender.send(record);
}

export function publisherFor(access: Access, topic: string | undefined): Publisher {
  const properties = producerConfig(access);
  newProducer(properties);
  const batching = new Sender(properties);
  const singly = new Sender({ ...properties, 'batch.num.messages': 1 });

  /** One at a time, since librdkafka goes on with the later records after one has failed. */
  async function sendInOrder(sequence: readonly Progress[], startBy: number): Promise<void> {
    let stopped = false;
    for (const progress of sequence) {
      let result: PublishResult = stopped
        ? refused('An earlier message of its key was not confirmed.')
        : await attempt(batching, progress, startBy);
      // The fault may be that of another record in its batch.
      if (result.status === 'refused' && result.permanent) {
        progress.result = NOT_SENT;
        result = await attempt(singly, progress, startBy);
      }
      progress.result = result;
      stopped = result.status !== 'confirmed';
    }
  }

  return {
    async publish(messages): Promise<PublishResult[]> {
      const startBy = performance.now() + CALL_MS.start;
      const all = messages.map(
        (message): Progress => ({
          record: { ...message, destination: topic ?? message.destination },
          result: NOT_SENT,
        }),
      );
      const sequences = groupBy(all, ({ record }) =>
        record.orderingKey === undefined ? record : `${record.destination}:${record.orderingKey}`,
      );
      const sending = [...sequences.values()].map((sequence) => sendInOrder(sequence, startBy));
      await waitAtMost(systemRuntime, CALL_MS.end, Promise.all(sending));
      return all.map(({ result }) => result);
    },

    async close(): Promise<void> {
      await Promise.all([batching.close(), singly.close()]);
    },
  };
}

/**
 * Publishes to Kafka with `acks=all`, through Confluent's client. A message's ordering key becomes the record's key,
 * and picks the partition that `kafkaPublisher` would. It connects on first use.
 */
export function confluentPublisher(options: ConfluentPublisherOptions): Publisher {
  const access = checkAccess('confluentPublisher', options, ['topic']);
  return publisherFor(access, options.topic === undefined ? undefined : checkTopic('topic', options.topic));
}
