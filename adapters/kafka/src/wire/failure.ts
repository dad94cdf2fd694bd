import { invalidOption, messageOf, QuittanceError } from '@quittance/core';

/** Why a request failed. `type` is the protocol's name for the broker's verdict, and absent when it gave none. */
export class KafkaFailure extends Error {
  override name = 'KafkaFailure';
  readonly type: string | undefined;

  constructor(type: string | undefined, detail?: string) {
    super([type, detail].filter(Boolean).join(': '));
    this.type = type;
  }
}

const ERROR_NAMES = new Map([
  [1, 'OFFSET_OUT_OF_RANGE'],
  [2, 'CORRUPT_MESSAGE'],
  [3, 'UNKNOWN_TOPIC_OR_PARTITION'],
  [5, 'LEADER_NOT_AVAILABLE'],
  [6, 'NOT_LEADER_FOR_PARTITION'],
  [9, 'REPLICA_NOT_AVAILABLE'],
  [17, 'INVALID_TOPIC_EXCEPTION'],
  [29, 'TOPIC_AUTHORIZATION_FAILED'],
  [56, 'KAFKA_STORAGE_ERROR'],
  [76, 'UNSUPPORTED_COMPRESSION_TYPE'],
]);

/** For the replies that carry an error code per topic or partition. */
export function failureOfCode(code: number, subject: string): KafkaFailure {
  return new KafkaFailure(ERROR_NAMES.get(code) ?? `ERROR_${code}`, subject);
}

export function typeOf(error: unknown): string | undefined {
  return error instanceof KafkaFailure ? error.type : undefined;
}

/** The error for a person, naming the setting at fault. */
export function sourceError(error: unknown, brokers: readonly string[]): QuittanceError {
  if (error instanceof QuittanceError) return error;
  const reason = messageOf(error);
  switch (typeOf(error)) {
    case 'UNKNOWN_TOPIC_OR_PARTITION':
    case 'INVALID_TOPIC_EXCEPTION':
      return new QuittanceError(
        'SOURCE_NOT_FOUND',
        `topics names a topic that does not exist (${reason}). Create it, or correct the name.`,
      );
    case 'SASL_AUTHENTICATION_FAILED':
      return new QuittanceError(
        'SOURCE_DENIED',
        `Kafka refused the login (${reason}). Check the mechanism and the credentials in sasl.`,
      );
    case 'TOPIC_AUTHORIZATION_FAILED':
      return new QuittanceError('SOURCE_DENIED', `topics may not be read (${reason}). Allow Read on each topic.`);
    case 'GROUP_AUTHORIZATION_FAILED':
      return new QuittanceError('SOURCE_DENIED', `groupId may not be joined (${reason}). Allow Read on the group.`);
    case 'INVALID_SESSION_TIMEOUT':
      return invalidOption(
        `Kafka refused sessionTimeout (${reason}). Set it between the broker's group.min.session.timeout.ms and ` +
          'group.max.session.timeout.ms.',
      );
    case 'INCONSISTENT_GROUP_PROTOCOL':
      return invalidOption(
        `groupId has members that assign partitions another way (${reason}). Stop them, or use another group.`,
      );
    case 'UNSUPPORTED_VERSION':
      return invalidOption(
        `brokers names a server that is too old (${reason}). It must speak the protocol of Kafka 0.11 or later.`,
      );
    case 'THROTTLED':
      return new QuittanceError(
        'SOURCE_UNREACHABLE',
        `This client is over a quota (${reason}). If that lasts, raise the quota of its user or its clientId.`,
      );
    case undefined:
      return new QuittanceError(
        'SOURCE_UNREACHABLE',
        `A request to brokers (${brokers.join(', ')}) failed: ${reason}. If that lasts, check brokers, ssl, sasl ` +
          "and the cluster's advertised listeners.",
      );
    default:
      return new QuittanceError(
        'SOURCE_UNREACHABLE',
        `Kafka answered ${reason}. If that lasts, check the health of the cluster and of the topic.`,
      );
  }
}
