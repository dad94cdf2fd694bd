import type { InFlight } from '../delivery/in-flight.ts';

/** One message's place in the order of its key. */
export interface KeyTicket {
  /** Resolves when all earlier messages of the key have finished. Absent when there are none. */
  readonly ready: Promise<void> | undefined;
  finish(): void;
}

const UNORDERED: KeyTicket = { ready: undefined, finish: () => {} };

/** Runs the messages of one ordering key one after another, in the order of their arrival. Keys run side by side. */
export class KeyOrder {
  readonly #last = new Map<string, { readonly inFlight: InFlight; readonly finished: Promise<void> }>();

  join(inFlight: InFlight): KeyTicket {
    const key = inFlight.delivery.orderingKey;
    if (key === undefined) return UNORDERED;

    const ahead = this.#last.get(key);
    ahead?.inFlight.setFollower(inFlight);
    let release: () => void;
    const finished = new Promise<void>((resolve) => {
      release = resolve;
    });
    this.#last.set(key, { inFlight, finished });
    return {
      ready: ahead?.finished,
      finish: (): void => {
        inFlight.setFollower(undefined);
        if (this.#last.get(key)?.inFlight === inFlight) this.#last.delete(key);
        release();
      },
    };
  }
}
