import type { Runtime } from '@quittance/core';
import type { Subscriber } from './connection.ts';
import { getSettings } from './facts.ts';

/** Well inside the quota for administrative calls, even for thousands of workers. */
const TRUSTED_FOR_MS = 60_000;
/** The read comes out of the time of the acks that wait for it. */
const READ_DEADLINE_MS = 5_000;

/** Exactly-once delivery can be turned off under a running worker, and the reply to an ack does not show it. */
export class ExactlyOnce {
  readonly #subscriber: Subscriber;
  readonly #subscription: string;
  readonly #runtime: Runtime;
  #on = true;
  #readAt: number;

  /** For a subscription that was just seen to have it. */
  constructor(subscriber: Subscriber, subscription: string, runtime: Runtime) {
    this.#subscriber = subscriber;
    this.#subscription = subscription;
    this.#runtime = runtime;
    this.#readAt = runtime.now();
  }

  /** Never rejects: a setting that cannot be read is not known to be on. */
  async isOn(): Promise<boolean> {
    const now = this.#runtime.now();
    if (now - this.#readAt >= TRUSTED_FOR_MS) {
      const settings = await getSettings(this.#subscriber, this.#subscription, READ_DEADLINE_MS).catch(() => undefined);
      this.#on = settings?.enableExactlyOnceDelivery === true;
      this.#readAt = now;
    }
    return this.#on;
  }
}
