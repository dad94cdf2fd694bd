import type { BrokerAddress, Connection } from './connection.ts';
import { KafkaFailure, typeOf } from './failure.ts';

export const CALL_DEADLINE_MS = 8_000;
/** With its deadline, a call then ends within 30 seconds. */
export const SEND_WITHIN_MS = 20_000;

export type Request<Reply> = (connection: Connection) => Promise<Reply>;

export interface Timing {
  /** How long the reply may take. Time spent waiting for the connection or for a quota does not count. */
  readonly deadlineMs?: number;
  /** The monotonic time after which the request is not sent. */
  readonly sendBy?: number;
}

/**
 * The calls on one connection, sent one at a time. Any reply can say that the client is over a quota, and the broker
 * then reads nothing for a while (KIP-219). A request sent before that reply would wait unread with its outcome in doubt.
 */
export class Channel {
  readonly #connection: Connection;
  readonly #name: string;
  readonly #waits = new Set<(failure: KafkaFailure) => void>();
  #queue: Promise<unknown> = Promise.resolve();
  #failure: KafkaFailure | undefined;

  constructor(connection: Connection, { host, port }: BrokerAddress) {
    this.#connection = connection;
    this.#name = `${host}:${port}`;
  }

  get healthy(): boolean {
    return this.#connection.healthy;
  }

  /** `request` is called at the moment of sending, so a call that fails before that has sent nothing. */
  call<Reply>(request: Request<Reply>, timing: Timing): Promise<Reply> {
    const reply = this.#send(this.#queue, request, timing);
    this.#queue = Promise.allSettled([this.#queue, reply]).then(() => {});
    return reply;
  }

  /** Fails every call that waits, and every later one. */
  close(failure: KafkaFailure = new KafkaFailure(undefined, 'the connection was closed')): void {
    this.#failure ??= failure;
    for (const fail of this.#waits) fail(this.#failure);
    this.#connection.destroy();
  }

  async #send<Reply>(earlier: Promise<unknown>, request: Request<Reply>, timing: Timing): Promise<Reply> {
    const { deadlineMs = CALL_DEADLINE_MS, sendBy = performance.now() + SEND_WITHIN_MS } = timing;
    const connection = this.#connection;
    const spareMs = (): number => sendBy - performance.now();
    const outOfTime = (): never => {
      if (connection.throttledMs === 0) throw new KafkaFailure(undefined, `${this.#name} was busy with other requests`);
      throw new KafkaFailure(
        'THROTTLED',
        `${this.#name} takes no request for ${connection.throttledMs} ms, for a quota`,
      );
    };

    await this.#race(earlier, spareMs(), outOfTime);
    await this.#exchange(() => connection.connect(), CALL_DEADLINE_MS);
    const { throttledMs, delaysReplies } = connection;
    if (throttledMs > spareMs()) outOfTime();
    if (throttledMs > 0) await this.#race(new Promise(() => {}), throttledMs, () => {});
    if (!connection.healthy) this.close();
    const patienceMs = delaysReplies ? Math.round(Math.min(Math.max(0, spareMs()), SEND_WITHIN_MS)) : 0;
    return this.#exchange(() => request(connection), deadlineMs + patienceMs);
  }

  async #exchange<Reply>(send: () => Promise<Reply>, ms: number): Promise<Reply> {
    if (this.#failure) throw this.#failure;
    try {
      return await this.#race(send(), ms, () => {
        throw new KafkaFailure(undefined, `${this.#name} gave no answer in ${ms} ms`);
      });
    } catch (error) {
      const type = typeOf(error);
      if (type === undefined || type === 'SASL_AUTHENTICATION_FAILED') {
        this.close(error instanceof KafkaFailure ? error : undefined);
      }
      throw error;
    }
  }

  /** Settles as `work` does, or after `ms` as `onTimeout` does. Closing rejects it. */
  async #race<Result>(work: Promise<Result>, ms: number, onTimeout: () => Result): Promise<Result> {
    let fail: (failure: KafkaFailure) => void = () => {};
    let timer: NodeJS.Timeout | undefined;
    const timeout = new Promise<void>((resolve, reject) => {
      fail = reject;
      if (this.#failure) reject(this.#failure);
      else if (Number.isFinite(ms)) timer = setTimeout(resolve, Math.max(0, ms));
    });
    this.#waits.add(fail);
    try {
      return await Promise.race([work, timeout.then(onTimeout)]);
    } finally {
      clearTimeout(timer);
      this.#waits.delete(fail);
    }
  }
}
