// What `quittance/confluent` shares with this driver. Its users do not install kafkajs, so no file named here may
// import that, even for a type.
export { Committer } from './consume/committer.ts';
export { deliveryOf, originOf } from './consume/delivery.ts';
export {
  checkGroup,
  GROUP_KEYS,
  type GroupConfig,
  type GroupOptions,
  namingOf,
  ownTopicOf,
} from './consume/options.ts';
export { commitEnds, type GroupOffsets } from './consume/start.ts';
export type { Topics } from './consume/topics.ts';
export { type Entry, type RunAhead, Window } from './consume/window.ts';
export type { LogRecord } from './log/batches.ts';
export { checkList, checkTopic, isTopicName } from './names.ts';
export { nameOf, type Position, type TopicPartition } from './wire/connection.ts';
export { KafkaFailure, sourceError, typeOf } from './wire/failure.ts';
