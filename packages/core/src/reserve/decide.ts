import { type EffectReceipt, hasOpenEffect, isComplete, type OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Gap } from '../ports/ledger/store.ts';
import { groupOf, isExhausted } from './crashes.ts';

const PUBLICATION_POLL_MS = 1_000;

/** What the worker itself knows about the delivery in its hands. */
export interface Claimant {
  /** The token with which it asked for the reservation. */
  readonly owner: string;
  /** Its payload against the operation's, under the version of the fingerprint that the ledger stored. */
  readonly payload: 'same' | 'different' | 'newer-version' | 'retired-version';
  /** The hash that it was compared with. A person can give a failed operation another payload at any moment after. */
  readonly comparedWith?: string | undefined;
  /** Whether an earlier message of its ordering key waits in custody. */
  readonly behindCustody: boolean;
  /** Set where its slot is one for crash suspects: how many such run at once. With 1 it has the worker to itself. */
  readonly group: number | undefined;
  readonly concurrency: number;
  readonly maxAttempts: number;
  /** Whether its handler is `external`, and so can look a call up and record it. */
  readonly makesCalls: boolean;
  /** Whether its own contract waits for publication. */
  readonly awaitsPublication: boolean;
}

export interface Wait {
  readonly next: 'wait';
  readonly cause: 'busy' | 'retry' | 'deferred' | 'unpublished' | 'refused';
  readonly forMs: number;
  /** Set where later messages of its ordering key may pass. */
  readonly releasesKey?: boolean;
}

export type Decision =
  | { readonly next: 'ack'; readonly receipt: EffectReceipt }
  | { readonly next: 'run' | 'reserve' | 'exhaust' }
  | { readonly next: 'isolate'; readonly group: number }
  | Wait
  | {
      readonly next: 'hand-over';
      readonly cause:
        | 'conflict'
        | 'newer-version'
        | 'retired-version'
        | 'terminal-failure'
        | 'follower'
        | Gap
        | 'reconciling'
        | 'review'
        | 'other-kind'
        | 'publication-discarded';
    };

/**
 * The decision table: from committed evidence to the next safe step. The first row that matches applies.
 *
 * | Evidence                                          | Next step                                        |
 * |---------------------------------------------------|--------------------------------------------------|
 * | The key belongs to another or unknown payload     | custody; neither payload gets the other's result |
 * | It is committed, and a publication is outstanding | wait, and never run again                        |
 * | It is committed, and a publication was given up   | dead letter, and never run again                 |
 * | The effect, or its compensation, is durable       | ack, and never run again                         |
 * | The operation failed for good                     | dead letter, and never run again                 |
 * | A call is open, and our handler makes none        | custody, for other code or a person              |
 * | The reservation is ours                           | run                                              |
 * | The outcome is unknown, and workers cannot tell   | custody, until a person decides                  |
 * | An earlier message of the key is in custody       | queue behind it                                  |
 * | It is pending or unknown, and no lookup is due    | custody, until one is                            |
 * | Another owner is alive, or a retry is not due     | wait, with no ack and no attempt spent           |
 * | The owner died alone on the last attempt          | give up                                          |
 * | Its owners have died more than once in a row      | take over, in a smaller group each time          |
 * | Nobody owns it, or its owner has died once        | reserve                                          |
 *
 * To run an operation whose outcome is unknown is to reconcile it: `decideReconciliation` says when that may repeat the call.
 */
export function decide(snapshot: OperationSnapshot, claimant: Claimant): Decision {
  const isReplaced = claimant.comparedWith !== undefined && claimant.comparedWith !== snapshot.fingerprint.hash;
  if (claimant.payload === 'different' || isReplaced) return { next: 'hand-over', cause: 'conflict' };
  if (claimant.payload !== 'same') return { next: 'hand-over', cause: claimant.payload };
  if (snapshot.receipt) return decideCommitted(snapshot.receipt, claimant);
  if (snapshot.state === 'terminal-failure') return { next: 'hand-over', cause: 'terminal-failure' };
  if (hasOpenEffect(snapshot) && !claimant.makesCalls) return { next: 'hand-over', cause: 'other-kind' };
  if (snapshot.owner === claimant.owner) return { next: 'run' };
  if (snapshot.calls?.inReview) return { next: 'hand-over', cause: 'review' };
  if (claimant.behindCustody) return { next: 'hand-over', cause: 'follower' };

  const owned = snapshot.owner !== undefined;
  if (snapshot.waitMs > 0 && !owned && snapshot.calls?.inDoubt) return { next: 'hand-over', cause: 'reconciling' };
  if (snapshot.waitMs > 0 && !owned && snapshot.deferral) {
    return { next: 'wait', cause: 'deferred', forMs: snapshot.waitMs, releasesKey: snapshot.deferral.releasesKey };
  }
  if (snapshot.waitMs > 0) return { next: 'wait', cause: owned ? 'busy' : 'retry', forMs: snapshot.waitMs };
  if (isExhausted(snapshot, claimant)) return { next: 'exhaust' };
  const group = groupOf(snapshot, claimant.concurrency);
  if (group !== undefined && group !== claimant.group) return { next: 'isolate', group };
  return { next: 'reserve' };
}

/** The table's rows for a committed operation. */
export function decideCommitted(receipt: EffectReceipt, { awaitsPublication }: Claimant): Decision {
  if (isComplete(receipt, awaitsPublication)) return { next: 'ack', receipt };
  if (receipt.publication === 'discarded') return { next: 'hand-over', cause: 'publication-discarded' };
  return { next: 'wait', cause: 'unpublished', forMs: PUBLICATION_POLL_MS };
}
