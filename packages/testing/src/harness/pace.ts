/** Calls that a worker makes whether or not it has a message. */
const POLL = /^(source\.receive|custody\.(claim|due)|outbox\.due|(retention|operating)\..*)$/;
/** Calls that a worker repeats for as long as it holds something. */
const HOLD = /\.(renew|extend|keepAlive|admit)$/;

function isPoll(call: string): boolean {
  return POLL.test(call);
}

/**
 * Says how far the clock may leap, so that a long wait costs a few polls and not thousands. Strides double while
 * nothing happens. They never pass a retry, and never make a living worker miss a renewal.
 */
export class Pace {
  readonly #shortestLeaseMs: number;
  readonly #longestLeaseMs: number;
  #appointments: number[] = [];
  #activeAt = 0;
  #heldAt = Number.NEGATIVE_INFINITY;

  constructor(leasesMs: readonly number[]) {
    this.#shortestLeaseMs = Math.min(...leasesMs);
    this.#longestLeaseMs = Math.max(...leasesMs);
  }

  sawCall(call: string, now: number): void {
    if (isPoll(call)) return;
    if (HOLD.test(call)) this.#heldAt = now;
    else this.sawActivity(now);
  }

  /** What has just happened may soon be followed by more. */
  sawActivity(now: number): void {
    this.#activeAt = this.#heldAt = now;
  }

  stopAt(moment: number): void {
    this.#appointments.push(moment);
  }

  strideMs(now: number, leastMs: number): number {
    if (this.#appointments.includes(now)) this.#activeAt = now;
    this.#appointments = this.#appointments.filter((moment) => moment > now);
    const limits = this.#appointments.map((moment) => moment - now);
    // A lease is renewed once a third of it has passed, so one more third leaves a margin.
    if (now - this.#heldAt < this.#longestLeaseMs) limits.push(Math.ceil(this.#shortestLeaseMs / 3));
    return Math.min(Math.max(leastMs, now - this.#activeAt), ...limits);
  }
}
