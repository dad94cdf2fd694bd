import type { InFlight } from '../delivery/in-flight.ts';
import type { FreeSlot, RequestSlot } from '../limits/slots.ts';
import type { Throttle } from '../limits/throttle.ts';
import type { PrefetchBuffer } from './buffer.ts';

export interface SlotParts {
  readonly requestSlot: RequestSlot;
  readonly buffer: PrefetchBuffer;
}

/** Waits for the right to run a handler. Gives `undefined` if the delivery is cancelled first. */
export function acquireSlot(
  inFlight: InFlight,
  throttle: Throttle | undefined,
  alone: boolean,
  { requestSlot, buffer }: SlotParts,
): Promise<FreeSlot | undefined> {
  const request = (): Promise<FreeSlot | undefined> => inFlight.wait<FreeSlot>((grant) => requestSlot(alone, grant));
  return throttle ? passThrottle(inFlight, throttle, request, buffer) : request();
}

async function passThrottle(
  inFlight: InFlight,
  throttle: Throttle,
  request: () => Promise<FreeSlot | undefined>,
  buffer: PrefetchBuffer,
): Promise<FreeSlot | undefined> {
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
    const waiting = inFlight.wait<void>((wake) => throttle.wait(wake, tried));
    // It makes room for others, or bad messages alone could fill the consumer and keep the breaker open.
    await (throttle.breaker?.tripped ? buffer.whileWaiting(waiting) : waiting);
  }
}
