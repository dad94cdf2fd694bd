import { QuittanceError } from '@quittance/core';
import type { Route } from './route.ts';

export type FailureKind =
  | 'not-found'
  | 'credentials'
  | 'denied'
  /** The resource is in no state for the call: detached, or its encryption key is disabled. */
  | 'precondition'
  /** Pub/Sub will never take this request. */
  | 'invalid'
  // After each of the rest, the request may have taken effect.
  | 'timeout'
  | 'unavailable'
  | 'no-verdict';

/** Why a call failed. Pub/Sub quotes ack ids and attributes, so the message has none of its text. */
export class Failure extends Error {
  readonly kind: FailureKind;
  /** On an exactly-once subscription, the ack ids that failed, each with its cause. */
  readonly byAckId: ReadonlyMap<string, string>;

  constructor(kind: FailureKind, reason: string, byAckId: ReadonlyMap<string, string> = new Map()) {
    super(reason);
    this.kind = kind;
    this.byAckId = byAckId;
  }

  /** Whether the request is known to have had no effect. */
  get refused(): boolean {
    return this.kind !== 'timeout' && this.kind !== 'unavailable' && this.kind !== 'no-verdict';
  }
}

const STATUSES: Readonly<Record<number, readonly [name: string, kind: FailureKind]>> = {
  1: ['CANCELLED', 'no-verdict'],
  2: ['UNKNOWN', 'no-verdict'],
  3: ['INVALID_ARGUMENT', 'invalid'],
  4: ['DEADLINE_EXCEEDED', 'timeout'],
  5: ['NOT_FOUND', 'not-found'],
  7: ['PERMISSION_DENIED', 'denied'],
  8: ['RESOURCE_EXHAUSTED', 'no-verdict'],
  9: ['FAILED_PRECONDITION', 'precondition'],
  10: ['ABORTED', 'no-verdict'],
  12: ['UNIMPLEMENTED', 'no-verdict'],
  13: ['INTERNAL', 'no-verdict'],
  14: ['UNAVAILABLE', 'unavailable'],
  16: ['UNAUTHENTICATED', 'credentials'],
};

/** gRPC keeps only the text of the error that the credentials met. */
const TOKEN_SERVICE_DOWN = /\b(ECONN[A-Z]+|ETIMEDOUT|EAI_AGAIN|socket hang up|status code (429|50[0234]))\b/;

export function failureOf(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const thrown: { code?: unknown; details?: unknown; reason?: unknown; errorInfoMetadata?: object } = Object(error);
  const details = String(thrown.details);
  if (details.startsWith('Getting metadata from plugin failed')) {
    if (TOKEN_SERVICE_DOWN.test(details))
      return new Failure('no-verdict', 'the service that gives access tokens is unavailable');
    return new Failure('credentials', 'no access token could be had');
  }
  const [name, kind] = STATUSES[Number(thrown.code)] ?? ['an error with no known status', 'no-verdict'];
  const cause = kind === 'unavailable' && /\b(ECONN[A-Z]+|Name resolution failed|certificate|SSL)\b/.exec(details)?.[1];
  const perId = thrown.reason === 'EXACTLY_ONCE_ACKID_FAILURE' ? Object.entries(thrown.errorInfoMetadata ?? {}) : [];
  return new Failure(kind, cause ? `${name}, ${cause}` : name, new Map(perId));
}

/** What a person should know of a failed call. `target` is the option and its value; `role` would allow the call. */
export function explain({ kind, message }: Failure, route: Route, target: string, role: string): string {
  switch (kind) {
    case 'not-found':
      return `${target} does not exist at ${route.address} (${message}). Create it, or correct its project and name.`;
    case 'credentials':
      return (
        `The Google credentials for ${target} are missing or were refused (${message}). Check credentials, ` +
        'keyFilename or GOOGLE_APPLICATION_CREDENTIALS. For an emulator, set PUBSUB_EMULATOR_HOST.'
      );
    case 'denied':
      return `The credentials may not use ${target}: ${message}. Grant them ${role} on it, or correct its name.`;
    case 'precondition':
      return `${target} is in no state to be used (${message}). Check that it is attached and its key is enabled.`;
    case 'invalid':
      return `Pub/Sub refused a request for ${target} (${message}). Check its name and settings.`;
    case 'timeout':
    case 'unavailable':
    case 'no-verdict':
      return `${route.address} gave no answer for ${target}: ${message}. If that lasts, check ${route.setting} and the network.`;
  }
}

export function sourceError(error: unknown, route: Route, subscription: string): QuittanceError {
  const failure = failureOf(error);
  const message = explain(failure, route, `subscription (${subscription})`, 'roles/pubsub.subscriber');
  if (failure.kind === 'credentials' || failure.kind === 'denied') return new QuittanceError('SOURCE_DENIED', message);
  return new QuittanceError(failure.refused ? 'SOURCE_NOT_FOUND' : 'SOURCE_UNREACHABLE', message);
}
