import type { Operation } from '../delivery/operation.ts';
import type { Waiter } from '../intake/lookahead.ts';
import type { FreeSlot } from '../limits/share.ts';
import { type Admitting, giveBack } from '../reserve/admit.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import { admitAsNewOwner } from './try-once.ts';

/** A handler slot, with the admission that was sent ahead of it, if one was. */
export interface Ready {
  readonly freeSlot: FreeSlot;
  readonly admitting: Admitting | undefined;
}

/**
 * Waits for a handler slot, while the lookahead may have the operation reserved. If the handlers turn slow, or the
 * delivery is cancelled, that reservation is given back.
 */
export async function acquireSlotAhead(
  operation: Operation,
  parts: ConsumerParts,
): Promise<Ready | 'slowed' | undefined> {
  const { lookahead } = parts.buffer;
  let admitting: Admitting | undefined;
  const result = await operation.inFlight.wait<FreeSlot | 'slowed'>((done) => {
    const waiter: Waiter = {
      reserve: (): void => {
        admitting = admitAsNewOwner(operation, true, parts);
      },
      giveUp: (): void => {
        cancelRequest();
        done('slowed');
      },
    };
    lookahead.join(waiter);
    const cancelRequest = parts.slots.request(undefined, (freeSlot) => {
      lookahead.leave(waiter);
      done(freeSlot);
    });
    return (): void => {
      lookahead.leave(waiter);
      cancelRequest();
    };
  });
  if (typeof result === 'function') return { freeSlot: result, admitting };
  if (admitting) await giveBack(operation, admitting, parts);
  return result;
}
