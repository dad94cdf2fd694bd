import type { InFlight } from '../delivery/in-flight.ts';

interface Watched {
  readonly deliveries: Set<InFlight>;
  readonly listener: () => void;
}

/** Tells deliveries when their `lost` signal fires. Thousands may share a signal, so each signal gets one listener. */
export class LossWatch {
  readonly #bySignal = new Map<AbortSignal, Watched>();

  add(inFlight: InFlight): void {
    const signal = inFlight.delivery.lost;
    if (signal?.aborted) inFlight.lose();
    else if (signal) (this.#bySignal.get(signal) ?? this.#watch(signal)).deliveries.add(inFlight);
  }

  delete(inFlight: InFlight): void {
    const signal = inFlight.delivery.lost;
    const watched = signal && this.#bySignal.get(signal);
    if (!watched?.deliveries.delete(inFlight) || !signal || watched.deliveries.size > 0) return;
    signal.removeEventListener('abort', watched.listener);
    this.#bySignal.delete(signal);
  }

  #watch(signal: AbortSignal): Watched {
    const watched: Watched = {
      deliveries: new Set(),
      listener: () => {
        for (const inFlight of watched.deliveries) inFlight.lose();
      },
    };
    signal.addEventListener('abort', watched.listener);
    this.#bySignal.set(signal, watched);
    return watched;
  }
}
