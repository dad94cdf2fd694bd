import { messageOf, type OutgoingMessage, type Publisher, type PublishResult } from '@quittance/core';
import { type Connection, checkClientOptions, connect, type SqsClientOptions } from './connection.ts';
import { dispatch } from './dispatch.ts';
import { checkRegion } from './endpoint.ts';
import { parseQueueUrl, type QueueAddress } from './queue-address.ts';

/** Where to publish and how to reach it. Any option of `SQSClient` can be given beside these. */
export interface SqsPublisherOptions extends SqsClientOptions {
  /** Every message goes to this queue. Without it, each message's `destination` is a queue's URL. */
  readonly queueUrl?: string | undefined;
}

/**
 * Publishes to Amazon SQS queues, standard or FIFO. It connects on first use.
 *
 * On a FIFO queue, a message with no ordering key has a group to itself, and a key or an id that SQS would not take is
 * replaced by its SHA-256. Headers with a colon in their name travel as JSON in the attribute `quittance-headers`. So a
 * copy of a delivery shows the original's system attributes, except `sqs:SenderId`: that names whoever sent the copy,
 * and the original's is in `rawHeaders`.
 */
export function sqsPublisher(options: SqsPublisherOptions = {}): Publisher {
  const { queueUrl, ...access } = { ...options };
  checkClientOptions(queueUrl === undefined ? undefined : parseQueueUrl(queueUrl), access);
  /** By origin, which decides the region and the endpoint. */
  const connections = new Map<string, Connection>();
  const publishing = new Set<Promise<unknown>>();

  async function publishTo(url: string, messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
    let queue: QueueAddress;
    try {
      queue = parseQueueUrl(url, 'destination');
    } catch (error) {
      return messages.map(() => ({ status: 'refused', reason: messageOf(error), permanent: true }));
    }
    // The core repeats a send whose result is unknown, so our own client tries once.
    const connection = connections.get(queue.origin) ?? connect(queue, access, 1);
    connections.set(queue.origin, connection);
    try {
      await checkRegion(connection.client, queue);
    } catch (error) {
      return messages.map(() => ({ status: 'refused', reason: messageOf(error), permanent: false }));
    }
    return dispatch(connection.client, queue, messages);
  }

  async function publish(messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
    const urls = messages.map(({ destination }) => queueUrl ?? destination);
    const results: PublishResult[] = [];
    await Promise.all(
      [...new Set(urls)].map(async (url) => {
        const positions = urls.flatMap((each, position) => (each === url ? position : []));
        const verdicts = await publishTo(
          url,
          messages.filter((_, position) => urls[position] === url),
        );
        for (const [index, verdict] of verdicts.entries()) results[positions[index] ?? index] = verdict;
      }),
    );
    return results;
  }

  return {
    publish(messages): Promise<PublishResult[]> {
      const results = publish(messages);
      publishing.add(results);
      return results.finally(() => publishing.delete(results));
    },
    async close(): Promise<void> {
      const closing = [...connections.values()];
      connections.clear();
      // Destroying a client would cut off the sends that are on their way.
      await Promise.allSettled(publishing);
      for (const connection of closing) connection.close();
    },
  };
}
