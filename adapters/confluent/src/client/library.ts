import type { KafkaConsumer, LibrdKafkaError, Producer } from '@confluentinc/kafka-javascript';
import confluent from '@confluentinc/kafka-javascript';
import manifest from '@confluentinc/kafka-javascript/package.json' with { type: 'json' };
import { invalidOption, messageOf } from '@quittance/core';
import { KafkaFailure, type TopicPartition } from '@quittance/kafka';
import type { Properties } from '../config/pass-through.ts';

export const CLIENT: string = `${manifest.name} ${manifest.version}, librdkafka ${confluent.librdkafkaVersion}`;

export const ERRORS: typeof confluent.CODES.ERRORS = confluent.CODES.ERRORS;

/** With the methods that the client's API reference has and its type declarations lack. */
export interface Consumer extends KafkaConsumer {
  incrementalAssign(partitions: readonly TopicPartition[]): this;
  incrementalUnassign(partitions: readonly TopicPartition[]): this;
  assignmentLost(): boolean;
  rebalanceProtocol(): 'NONE' | 'EAGER' | 'COOPERATIVE';
}

/** It connects to nothing, so this is also how properties are checked. */
export function newConsumer(properties: Properties): Consumer {
  return configured(() => new confluent.KafkaConsumer(properties) as Consumer);
}

export function newProducer(properties: Properties): Producer {
  return configured(() => new confluent.Producer({ ...properties, dr_cb: true }));
}

function configured<Client>(create: () => Client): Client {
  try {
    return create();
  } catch (error) {
    throw invalidOption(`librdkafka refused its configuration: ${messageOf(error)}`);
  }
}

/** The broker's verdicts, which have the positive codes, and the one error of librdkafka's own that is acted on. */
const VERDICTS = new Map<number | undefined, string>([
  ...Object.entries(ERRORS).flatMap(([name, code]): [number, string][] => (code > 0 ? [[code, name.slice(4)]] : [])),
  [ERRORS.ERR_UNKNOWN_TOPIC_OR_PART, 'UNKNOWN_TOPIC_OR_PARTITION'],
  [ERRORS.ERR_MSG_SIZE_TOO_LARGE, 'MESSAGE_TOO_LARGE'],
  [ERRORS.ERR__FATAL, 'FATAL_CLIENT_ERROR'],
]);

/** A client's error in the terms of `quittance/kafka`, so that both drivers explain it alike. */
export function failureOf(error: unknown, detail?: string): KafkaFailure {
  if (error instanceof KafkaFailure) return error;
  const verdict = VERDICTS.get((error as Partial<LibrdKafkaError> | undefined)?.code);
  return new KafkaFailure(verdict, verdict ? detail : [messageOf(error), detail].filter(Boolean).join(': '));
}
