import type { InFlight } from '../delivery/in-flight.ts';
import type { Step } from '../delivery/step.ts';
import type { FreeSlot } from '../limits/share.ts';
import type { ConsumerSlots } from '../limits/slots.ts';
import type { Throttle } from '../limits/throttle.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { MaybePromise } from '../time/maybe-promise.ts';
import type { PrefetchBuffer } from './buffer.ts';

export interface SlotParts {
  readonly runtime: Runtime;
  readonly slots: ConsumerSlots;
  readonly buffer: PrefetchBuffer;
}

/** `undefined` if the delivery is cancelled first. A throttle holds it for no longer than one attempt could. */
export type Acquired = FreeSlot | 'held-too-long' | undefined;

/** Waits for the right to run a handler. `group` is set for a crash suspect, which makes room for others as it waits. */
export function acquireSlot(
  inFlight: InFlight,
  step: Step,
  group: number | undefined,
  parts: SlotParts,
): Promise<Acquired> {
  const request = (): Promise<FreeSlot | undefined> => {
    const granted = inFlight.wait<FreeSlot>((grant) => parts.slots.request(group, grant));
    return group === undefined ? granted : parts.buffer.whileWaiting(inFlight, granted);
  };
  return step.throttle
    ? passThrottle(inFlight, step.throttle, step.handler.policy.lease.capMs, request, parts)
    : request();
}

/** Runs code that decodes the message, once no suspect runs alone. Gives `undefined` if the delivery is cancelled first. */
export function inReadingSlot<T>(
  inFlight: InFlight,
  { slots }: SlotParts,
  read: () => MaybePromise<T>,
): MaybePromise<T | undefined> {
  if (inFlight.cancelled) return undefined;
  if (slots.holdsReadingBack()) {
    return inFlight.wait<FreeSlot>(slots.requestReading).then(async (freeSlot) => {
      try {
        return freeSlot && (await read());
      } finally {
        freeSlot?.();
      }
    });
  }
  const result = read();
  // No suspect can start in the middle of a reading that never waits, so only one that does needs a slot.
  if (result instanceof Promise) slots.requestReading((freeSlot) => void result.then(freeSlot, freeSlot));
  return result;
}

async function passThrottle(
  inFlight: InFlight,
  throttle: Throttle,
  capMs: number,
  request: () => Promise<FreeSlot | undefined>,
  { runtime, buffer }: SlotParts,
): Promise<Acquired> {
  const cappedAt = runtime.now() + capMs;
  for (let woken = false; ; woken = true) {
    const freeSlot = await request();
    const passage = freeSlot && throttle.pass(woken);
    if (!freeSlot || passage === 'pass') return freeSlot;
    if (passage === 'probe') {
      return (): void => {
        throttle.breaker?.endProbe();
        freeSlot();
      };
    }
    freeSlot();
    const tried =
      inFlight.operations.length > 0 || inFlight.row !== undefined || (inFlight.delivery.receiveCount ?? 1) > 1;
    const waiting = inFlight.wait<'capped' | 'woken'>((done) => {
      const end = (why?: 'capped' | 'woken'): void => {
        leaveQueue();
        clearTimer();
        if (why) done(why);
      };
      const leaveQueue = throttle.wait(() => end('woken'), tried);
      const clearTimer = runtime.after(Math.max(0, cappedAt - runtime.now()), () => end('capped'));
      return end;
    });
    // It makes room for others, or bad messages alone could fill the consumer and keep the breaker open.
    await (throttle.breaker?.tripped ? buffer.whileWaiting(inFlight, waiting) : waiting);
    if ((await waiting) === 'capped') return 'held-too-long';
  }
}
