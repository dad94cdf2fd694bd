import type { CallEvidence, ConflictEvidence, DeliveryEvidence, Evidence } from '../ports/ledger/evidence.ts';
import type { PublicationEvidence } from '../ports/ledger/outbox.ts';
import { printable, quoted } from '../privacy/printable.ts';
import { firstMessageOf } from './first-message.ts';
import { doneOnWordOf, effectiveCall, pendingCall } from './reading.ts';
import { whoActsNext } from './responsibility.ts';
import type { Context } from './situation.ts';
import { because, deliveryName, messageName, nameOf, short } from './words.ts';

/** What can be said of an operation, in sentences that are safe to print. */
export interface Claims {
  readonly proven: readonly string[];
  readonly unproven: readonly string[];
  readonly next: readonly string[];
  /** The bounds of what is proven. */
  readonly scope: readonly string[];
}

interface Claim {
  readonly proven: boolean;
  readonly text: string;
}

export function statementOf(evidence: Evidence, context: Context = {}): Claims {
  const ack = strongestAck(evidence.deliveries);
  const claims = [
    effectClaim(evidence),
    ...onFailureClaims(evidence),
    ...evidence.publications.map(publicationClaim),
    ...ackClaims(evidence, ack),
    ...evidence.conflicts.map((conflict) => conflictClaim(conflict, evidence, context)),
  ];
  const textOf = (claim: Claim): string => claim.text;
  return {
    proven: claims.filter((claim: Claim): boolean => claim.proven).map(textOf),
    unproven: claims.filter((claim: Claim): boolean => !claim.proven).map(textOf),
    next: whoActsNext(evidence, context),
    scope: scopeOf(evidence, ack ?? evidence.deliveries.at(-1)),
  };
}

function effectClaim(evidence: Evidence): Claim {
  const { effect, contract, state, reason, calls } = evidence;
  if (effect === undefined) {
    const known = effectiveCall(evidence)?.answer?.effectId;
    if (known !== undefined) {
      return {
        proven: false,
        text: `The effect is reported as ${quoted(known)}, but its local record is not committed.`,
      };
    }
    const pending = pendingCall(evidence);
    if (pending) {
      return { proven: false, text: `The provider took the call as ${quoted(pending.id)}, and has given no result.` };
    }
    const unanswered = calls.some(({ answer }: CallEvidence): boolean => answer === undefined);
    const text =
      unanswered || state === 'effect-indeterminate'
        ? 'The effect may or may not have happened: no result is recorded.'
        : `No effect is committed.${reason === undefined ? '' : ` The latest failure was ${quoted(reason)}.`}`;
    return { proven: false, text };
  }
  const witness = doneOnWordOf(evidence);
  if (witness) {
    const word =
      witness === 'an import'
        ? 'an import of its key says that an earlier system handled it'
        : 'a person says that it ran before';
    return { proven: false, text: `Operation ${nameOf(evidence)} was not run here. Only ${word}.` };
  }
  const outcome =
    effect.skipped === undefined
      ? `produced effect evidence ${printable(effect.id)}`
      : `was skipped by its handler (${quoted(effect.skipped)}), with evidence ${printable(effect.id)},`;
  return {
    proven: true,
    text:
      `Operation ${nameOf(evidence)} ${outcome} under contract ${short(contract.hash)}; ` +
      `the ledger committed that result at ${effect.at.toISOString()}.${effect.skipsRest ? ' The rest of its list is skipped.' : ''}`,
  };
}

function onFailureClaims({ onFailure }: Evidence): Claim[] {
  if (!onFailure) return [];
  const { cause, at, handled } = onFailure;
  const failed = cause
    ? `It failed for good (${cause}), and its onFailure`
    : 'Before a redrive, which did not undo that, its onFailure';
  if (!at) return [{ proven: false, text: `${failed} has not committed.` }];
  const outcome = handled === undefined ? '' : ` That compensated it${because(handled)}, which is not a success.`;
  return [{ proven: true, text: `${failed} committed at ${at.toISOString()}.${outcome}` }];
}

function publicationClaim({ id, destination, state, unknownSends }: PublicationEvidence): Claim {
  const entry = `Outbox entry ${printable(id)} for ${quoted(destination)}`;
  if (state !== 'published') return { proven: false, text: `${entry} is ${state}: no broker has confirmed it.` };
  const copies = unknownSends > 0 ? ' An earlier send got no verdict, so it may have arrived more than once.' : '';
  return { proven: true, text: `${entry} was confirmed by its broker.${copies}` };
}

const ACK_STRENGTH = ['confirmed', 'accepted', 'sent', 'unknown', 'refused'] as const;

/** A handover is settled at the broker too, but it claims no success, so it never counts here. */
function strongestAck(deliveries: readonly DeliveryEvidence[]): DeliveryEvidence | undefined {
  const acked = deliveries.filter(({ settlement }: DeliveryEvidence): boolean => settlement?.disposition === 'acked');
  return ACK_STRENGTH.flatMap((result: string): DeliveryEvidence[] =>
    acked.filter(({ settlement }: DeliveryEvidence): boolean => (settlement?.result ?? 'unknown') === result),
  )[0];
}

function ackClaims({ effect, deliveries }: Evidence, ack: DeliveryEvidence | undefined): Claim[] {
  if (effect === undefined) return [];
  if (ack?.settlement === undefined) {
    return deliveries.some(({ settlement }: DeliveryEvidence): boolean => settlement?.disposition === 'compensated')
      ? [
          {
            proven: true,
            text: 'Its message was settled as compensated, and not as a success, since a later step failed.',
          },
        ]
      : [{ proven: false, text: 'No acknowledgment is recorded.' }];
  }

  const delivery = deliveryName(ack, deliveries);
  const { result = 'unknown', reason } = ack.settlement;
  if (ack.via === 'custody' && (result === 'confirmed' || result === 'accepted')) {
    return [
      { proven: true, text: `The ledger then cleared ${delivery} from custody. The broker had no part in that.` },
    ];
  }
  const subject = `the acknowledgment of ${delivery}`;
  switch (result) {
    case 'confirmed':
      return [{ proven: true, text: `The broker then confirmed ${subject}.` }];
    case 'accepted':
      return [{ proven: true, text: `The broker then accepted ${subject}, which does not rule out a redelivery.` }];
    case 'sent':
      return [{ proven: false, text: `The worker sent ${subject}, but this protocol has no reply to confirm it.` }];
    case 'unknown':
      return [{ proven: false, text: `There was no verdict on ${subject}${because(reason)}.` }];
    case 'refused':
      return [{ proven: false, text: `The worker was refused ${subject}${because(reason)}.` }];
  }
}

function conflictClaim(conflict: ConflictEvidence, evidence: Evidence, { relatives = [] }: Context): Claim {
  const { hash } = conflict.fingerprint;
  const came = `Another payload (${short(hash)}) came under this key in ${messageName(conflict.messageId)}.`;
  const apart = relatives.find(({ relation, fingerprint }) => relation === 'separate-run' && fingerprint === hash);
  return apart
    ? { proven: true, text: `${came} It was run separately, as ${nameOf(apart)}, which has a result of its own.` }
    : { proven: false, text: `${came} No result here applies to it. ${firstMessageOf(evidence)}` };
}

function scopeOf({ retainedUntil }: Evidence, delivery: DeliveryEvidence | undefined): string[] {
  const retention = `The evidence is kept at least until ${retainedUntil.toISOString()}.`;
  if (delivery === undefined) return [retention];
  const { broker, mode, region, client, redeliveredBy, ledger } = delivery.scope;
  return [
    `Broker: ${[broker, mode, region, client].filter(Boolean).join(', ')}`,
    `Can still redeliver: ${redeliveredBy}`,
    `Ledger: ${ledger}`,
    retention,
  ].map(printable);
}
