import { ID_HEADER, idOf } from '../decode/delivery-info.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { messageOf } from '../errors.ts';
import { checkChoice, checkKeys, checkText, invalidOption } from '../options/check.ts';
import type { Delivery, Header } from '../ports/broker/delivery.ts';
import type { Publisher, PublishResult } from '../ports/broker/publisher.ts';
import type { CustodyCause, CustodyTerms } from '../ports/ledger/custody.ts';
import type { Runtime } from '../ports/runtime.ts';
import { withDeadline } from '../time/waiting.ts';

/** Marks a dead letter, and says why it is one. */
export const CAUSE_HEADER = 'quittance-cause';
const PUBLISH_DEADLINE_MS = 45_000;

/** These are decided through the ledger, so their messages never leave it. */
const DECIDED_IN_LEDGER: readonly CustodyCause[] = [
  'indeterminate',
  'unrecorded',
  'retention-gap',
  'unknown-fingerprint-version',
  'wrong-shard',
];

interface PublisherTarget {
  readonly publisher: Publisher;
  readonly destination: string;
}

export type DeadLetterOption = 'custody' | 'broker' | Publisher | PublisherTarget;
export type DeadLetterTarget = 'custody' | 'broker' | PublisherTarget;

export function resolveDeadLetter(where: string, option: DeadLetterOption | undefined): DeadLetterTarget {
  if (typeof option !== 'object' || option === null) return checkChoice(where, option, ['custody', 'broker']);
  if ('publish' in option) return { publisher: option, destination: 'dead-letters' };
  checkKeys(where, option, ['publisher', 'destination']);
  if (typeof option.publisher?.publish !== 'function')
    throw invalidOption(`${where}.publisher must be a publisher, as an adapter makes.`);
  return { publisher: option.publisher, destination: checkText(`${where}.destination`, option.destination) };
}

/** Whether workers are done with the message, and the consumer's `deadLetter` says where it goes. */
export function isDeadLetter({ cause, dueInMs, operationId }: CustodyTerms): boolean {
  const isUnserved = cause === 'unrouted' && operationId !== undefined;
  return dueInMs === undefined && !isUnserved && !DECIDED_IN_LEDGER.includes(cause);
}

/** What the broker said of a message and will not say of its copy. One that was a dead letter before keeps the first. */
function originOf({ id, enqueuedAt, headers }: Delivery): Header[] {
  const origin = { 'quittance-broker-id': id, 'quittance-enqueued-at': enqueuedAt?.toJSON() };
  if (headers.some(([name]) => Object.hasOwn(origin, name))) return [];
  return Object.entries(origin).flatMap(([name, value]): Header[] => (value ? [[name, value]] : []));
}

/** What a publisher answered for the copy of one delivery. */
export type PublishedCopy = PublishResult & { readonly deliveryId: string };

/** Publishes an exact copy that keeps the message's id, so that it is the same operation if it is ever sent back. */
export async function publishCopy(
  inFlight: InFlight,
  cause: CustodyCause,
  { publisher, destination }: PublisherTarget,
  runtime: Runtime,
): Promise<PublishedCopy> {
  const { body, headers, orderingKey } = inFlight.delivery;
  const marks: Header[] = [[CAUSE_HEADER, cause]];
  const id = idOf(inFlight.delivery);
  if (id !== '') marks.push([ID_HEADER, id]);
  marks.push(...originOf(inFlight.delivery));
  const kept = headers.filter(([name]) => name !== CAUSE_HEADER && name !== ID_HEADER);
  // Sent under the arrival's id: under the message's, a broker could take its next failure for a repeat and drop it.
  const copy = { id: inFlight.arrival.id, destination, body, orderingKey, headers: [...kept, ...marks] };
  try {
    const [result] = await withDeadline(runtime, PUBLISH_DEADLINE_MS, 'publish', publisher.publish([copy]));
    return { deliveryId: copy.id, ...(result ?? { status: 'unknown', reason: 'The publisher gave no result.' }) };
  } catch (error) {
    return { deliveryId: copy.id, status: 'unknown', reason: messageOf(error) };
  }
}
