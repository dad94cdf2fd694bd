import type { protos, v1 } from '@google-cloud/pubsub';
import { type Runtime, sleep } from '@quittance/core';
import type { CallOptions, Subscriber } from './connection.ts';
import { Failure, failureOf } from './failure.ts';
import { PULL_LIMIT, type Pull, type Received, routingHeaders } from './pull.ts';

type Request = protos.google.pubsub.v1.IPullRequest;
type Cancellable = Promise<[protos.google.pubsub.v1.IPullResponse]> & { cancel(): void };

/** Inside the 30 seconds that the core allows a receive. */
const PULL_DEADLINE_MS = 28_000;
/** A younger pull may have its messages on their way, so a stop waits for it. An older one is most likely idle. */
const CANCEL_AFTER_MS = 5_000;
const EMULATOR_POLL_MS = 100;

/**
 * Pulls what there is room for. A pull that waits for a message can rightly run out its time, and a slow reply looks
 * just the same. So the next pull asks for an answer at once, and only an answer counts as an empty subscription.
 */
export class UnaryPull implements Pull {
  readonly #subscriber: Subscriber;
  readonly #subscription: string;
  readonly #runtime: Runtime;
  /** The emulator goes on with a waiting pull that was cancelled, and hides what it finds for a lease. So none waits there. */
  readonly #emulator: boolean;
  /** For each open pull, a function that cancels it once it is old enough. */
  readonly #open = new Set<() => void>();
  #closed = false;
  #unanswered = false;

  constructor(subscriber: Subscriber, subscription: string, runtime: Runtime, { emulator }: { emulator: boolean }) {
    this.#subscriber = subscriber;
    this.#subscription = subscription;
    this.#runtime = runtime;
    this.#emulator = emulator;
  }

  async take(limit: number, signal: AbortSignal): Promise<Received[]> {
    const returnImmediately = this.#emulator || this.#unanswered;
    const request = { subscription: this.#subscription, maxMessages: Math.min(limit, PULL_LIMIT), returnImmediately };
    const messages = await this.#subscriber
      .call<Received[] | 'unanswered'>(
        PULL_DEADLINE_MS,
        (client, options) => this.#pull(client, request, options, signal),
        returnImmediately ? undefined : 'unanswered',
      )
      .catch(explainTimeout);
    if (messages === 'unanswered') {
      this.#unanswered = true;
      return [];
    }
    if (messages.length > 0) return messages;
    this.#unanswered = false;
    if (this.#emulator && !this.#closed) await sleep(this.#runtime, EMULATOR_POLL_MS, signal);
    return [];
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const stop of this.#open) stop();
  }

  #pull(client: v1.SubscriberClient, request: Request, options: CallOptions, signal: AbortSignal): Promise<Received[]> {
    if (this.#closed || signal.aborted) return Promise.resolve([]);
    const runtime = this.#runtime;
    const cancelAt = runtime.now() + CANCEL_AFTER_MS;
    const otherArgs = { headers: routingHeaders(this.#subscription) };
    // `client.pull` makes this same call, and gives a promise that cannot be cancelled.
    const call: Cancellable = client.innerApiCalls.pull?.(request, { ...options, otherArgs });
    return new Promise<Received[]>((resolve, reject) => {
      let clearTimer: (() => void) | undefined;
      const stop = (): void => {
        clearTimer ??= runtime.after(Math.max(0, cancelAt - runtime.now()), () => {
          resolve([]);
          call.cancel();
        });
      };
      this.#open.add(stop);
      signal.addEventListener('abort', stop);
      call
        .then(([reply]) => resolve(reply.receivedMessages ?? []), reject)
        .finally(() => {
          clearTimer?.();
          this.#open.delete(stop);
          signal.removeEventListener('abort', stop);
        });
    });
  }
}

function explainTimeout(error: unknown): never {
  const { kind, message } = failureOf(error);
  if (kind !== 'timeout') throw error;
  throw new Failure(kind, `${message} (a pull has ${PULL_DEADLINE_MS / 1000} seconds; pull: 'streaming' has no limit)`);
}
