import type {
  Anomaly,
  CallEvidence,
  ConflictEvidence,
  DeliveryEvidence,
  Evidence,
  Transition,
} from '../ports/ledger/evidence.ts';
import type { PublicationEvidence } from '../ports/ledger/outbox.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { because, deliveryName, messageName, short } from './words.ts';

/** Who is responsible for the operation. */
export type Holder = 'broker' | 'worker' | 'provider' | 'custody' | 'person' | 'done';

export interface Moment {
  readonly at: Date;
  /** Who is responsible after it. Absent where it passes nothing on. */
  readonly to?: Holder | undefined;
  /** Whether it only moves a message, which leaves a person responsible. */
  readonly onlyMoves?: boolean;
  /** Whether it starts again what was done. */
  readonly reopens?: boolean;
  readonly text: string;
}

const TRANSITIONS: Record<Transition['kind'], string> = {
  reserved: 'reserved',
  'lease-expired': 'lease expired with nothing committed',
  failed: 'attempt failed',
  interrupted: 'attempt interrupted',
  inconclusive: 'lookup settled nothing',
  pending: 'waits for the provider to give its result',
  deferred: 'put off, with no attempt spent',
  failing: 'failed for good, and onFailure is next',
  compensated: 'onFailure committed, and handled the failure',
  review: 'left for a person to decide',
  terminal: 'failed for good',
  resolved: 'resolved',
  discarded: 'a message was discarded',
  redriven: 'redriven',
  moved: 'given its present name',
  returned: 'its message was returned to the broker',
  rebuilt: 'reopened to rebuild a projection',
  replaced: 'given another payload',
  confirmed: 'committed',
};

const HOLDER_AFTER: Partial<Record<Transition['kind'], Holder>> = {
  reserved: 'worker',
  failed: 'worker',
  interrupted: 'worker',
  inconclusive: 'worker',
  pending: 'provider',
  deferred: 'worker',
  failing: 'worker',
  compensated: 'done',
  review: 'person',
  terminal: 'person',
  resolved: 'custody',
  redriven: 'custody',
  replaced: 'custody',
  returned: 'broker',
  rebuilt: 'worker',
  confirmed: 'done',
};

export function timelineOf(evidence: Evidence): string[] {
  return momentsOf(evidence).map(({ at, text }: Moment): string => `${at.toISOString()}  ${text}`);
}

/** Each thing that the ledger recorded, oldest first. */
export function momentsOf(evidence: Evidence): Moment[] {
  const { deliveries, history, conflicts, calls, publications, anomalies } = evidence;
  // The sort is stable, so within one millisecond the lines keep this order, which is the order of cause.
  return [
    ...deliveries.map((delivery: DeliveryEvidence): Moment => arrival(delivery, deliveries)),
    ...history.map(transition),
    ...calls.flatMap(call),
    ...publications.map(publication),
    ...conflicts.map(conflict),
    ...anomalies.map(anomaly),
    ...deliveries.flatMap((delivery: DeliveryEvidence): Moment[] => settlement(delivery, deliveries)),
  ].sort((a: Moment, b: Moment): number => a.at.getTime() - b.at.getTime());
}

function arrival(delivery: DeliveryEvidence, all: readonly DeliveryEvidence[]): Moment {
  const from = delivery.via === 'custody' ? 'custody' : printable(delivery.scope.broker);
  const count = (delivery.receiveCount ?? 1) > 1 ? `, receive ${delivery.receiveCount}` : '';
  return {
    at: delivery.receivedAt,
    to: delivery.via,
    onlyMoves: true,
    text: `${deliveryName(delivery, all)} arrived from ${from} (${messageName(delivery.messageId)}${count})`,
  };
}

function transition({ kind, at, fence, by, reason, fingerprints }: Transition): Moment {
  const change = fingerprints ? ` (${short(fingerprints.after.hash)} for ${short(fingerprints.before.hash)})` : '';
  return {
    at,
    to: HOLDER_AFTER[kind],
    reopens: kind === 'rebuilt' || kind === 'reserved',
    text: `fence ${fence}: ${TRANSITIONS[kind]}${change}${by ? ` by ${quoted(by)}` : ''}${because(reason)}`,
  };
}

function call({ fence, presumed, at, providerKey, answer }: CallEvidence): Moment[] {
  const when = fence > 0 ? `fence ${fence}` : 'in commits that were lost';
  const intent: Moment = {
    at,
    to: 'provider',
    text: `${when}: ${presumed ? 'there may have been a call to' : 'intent to call'} the provider, with key ${printable(providerKey)}`,
  };
  if (answer === undefined) return [intent];
  // A handler can know that a call had no effect with no reply, as when no connection was made.
  const source = answer.from === 'attempt' ? `its handler's ${answer.late ? 'late ' : ''}answer` : `a ${answer.from}`;
  const result = answer.effectId === undefined ? 'had no effect' : `took effect as ${quoted(answer.effectId)}`;
  const notes = [
    because(answer.reason),
    answer.newKey && '; the next call gets a new key',
    answer.dataDropped && `; its data was not kept${because(answer.dataDropped)}`,
  ];
  const to = answer.from === 'person' ? undefined : 'worker';
  return [intent, { at: answer.at, to, text: `${when}: the call ${result}, according to ${source}${notes.join('')}` }];
}

function publication({ at, id, destination, state, reason }: PublicationEvidence): Moment {
  return { at, text: `outbox entry ${printable(id)} for ${quoted(destination)} is ${state}${because(reason)}` };
}

function anomaly({ at, kind, withinScope, reason }: Anomaly): Moment {
  return { at, text: `anomaly (${kind}), ${withinScope ? 'within' : 'outside'} what was promised${because(reason)}` };
}

function conflict({ at, fingerprint, messageId }: ConflictEvidence): Moment {
  return { at, text: `conflict: ${messageName(messageId)} has another payload (${short(fingerprint.hash)})` };
}

function settlement(delivery: DeliveryEvidence, all: readonly DeliveryEvidence[]): Moment[] {
  if (delivery.settlement === undefined) return [];
  const { at, disposition, result = 'unknown', reason, leaseLost } = delivery.settlement;
  const late = leaseLost ? ' after its lease was lost' : '';
  const outcome = {
    acked: `ack ${result}${late}`,
    compensated: `settled as compensated, ${result}${late}`,
    'handed-over': `handed over to custody${late}`,
    'dead-lettered': `dead-lettered outside the ledger${late}`,
    released: `released${late}`,
    lost: 'lease lost before any settlement',
  }[disposition];
  const to = { released: delivery.via, lost: delivery.via, 'handed-over': 'custody' as const }[disposition as string];
  return [
    {
      at,
      to,
      onlyMoves: disposition === 'handed-over',
      text: `${deliveryName(delivery, all)}: ${outcome}${because(reason)}`,
    },
  ];
}
