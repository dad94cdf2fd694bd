import { invalidOption } from '@quittance/core';
import { checkWhole } from './options.ts';

const CALLS = ['receive', 'extend', 'ack', 'release', 'reject', 'publish'] as const;

/** A call that a test can make fail. */
export type BrokerCall = (typeof CALLS)[number];

/** How calls fail. A call counts once, however many messages it carries. */
export interface FaultOptions {
  /** Default: 1. */
  readonly times?: number;
  /** With `request`, the default, the broker never sees the call. With `reply`, it acts and the caller is not told. */
  readonly lose?: 'request' | 'reply';
  /** Only calls about this queue. Default: any. */
  readonly queue?: string;
}

export type Loss = 'request' | 'reply' | undefined;

/** The same words for either loss, since a caller cannot tell them apart. */
export const NO_ANSWER = 'the memory broker did not answer';

/** What lies between the broker and its clients. */
export class Network {
  #faults: Array<{ call: BrokerCall; lose: Loss; queue: string | undefined; left: number }> = [];
  readonly #outages = new Set<symbol>();

  get down(): boolean {
    return this.#outages.size > 0;
  }

  beginOutage(): () => void {
    const outage = Symbol();
    this.#outages.add(outage);
    return (): void => void this.#outages.delete(outage);
  }

  failNext(call: BrokerCall, { times = 1, lose = 'request', queue }: FaultOptions): void {
    if (!CALLS.includes(call)) {
      throw invalidOption(`There is no call "${call}". Use one of ${CALLS.join(', ')}.`);
    }
    checkWhole('times', times, 0);
    if (times > 0) this.#faults.push({ call, lose, queue, left: times });
  }

  /** What this call loses, which uses up one injected fault. With `only`, a fault of the other kind is left. */
  lossOf(call: BrokerCall, queues: readonly string[], only?: Loss): Loss {
    if (this.down) return 'request';
    const fault = this.#faults.find((it) => it.call === call && (it.queue === undefined || queues.includes(it.queue)));
    if (!fault || (only && fault.lose !== only)) return undefined;
    if (--fault.left === 0) this.#faults = this.#faults.filter((other) => other !== fault);
    return fault.lose;
  }
}

/** Does at the broker whatever the loss lets through, and returns what the caller gets to see. */
export function across<Result>(loss: Loss, act: () => Result): Result | { status: 'unknown'; reason: string } {
  if (!loss) return act();
  if (loss === 'reply') act();
  return { status: 'unknown', reason: NO_ANSWER };
}
