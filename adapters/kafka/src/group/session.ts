import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, QuittanceError } from '@quittance/core';
import type { Coordinator } from './coordinator.ts';
import { type Assignment, type GroupSettings, isGenerationOver } from './member.ts';

/** The lease on one generation's partitions. Heartbeats renew it on their own timer, whatever the handlers do. */
export class Session {
  readonly #ended = new AbortController();
  readonly #sessionMs: number;
  #expiresAt = 0;
  #expiry: NodeJS.Timeout | undefined;

  /** `onHeartbeat` is called after each heartbeat that the coordinator accepts. */
  constructor(coordinator: Coordinator, assignment: Assignment, settings: GroupSettings, onHeartbeat: () => void) {
    this.#sessionMs = settings.sessionMs;
    setMaxListeners(0, this.lost);
    this.#renew(assignment.askedAt);
    void this.#every(settings.heartbeatMs, async () => {
      const askedAt = performance.now();
      await coordinator.call((connection) => connection.heartbeat(assignment.generation));
      if (!this.isLive()) return;
      this.#renew(askedAt);
      onHeartbeat();
    });
    void this.#every(settings.sessionMs, async () => {
      if (await assignment.isOutdated()) this.end('the topics or their partitions have changed');
    });
  }

  get lost(): AbortSignal {
    return this.#ended.signal;
  }

  /** It reads the clock, because a process that wakes from a freeze can get here before its timers fire. */
  isLive(): boolean {
    if (performance.now() >= this.#expiresAt) this.#expire();
    return !this.lost.aborted;
  }

  /** Any request under this generation can be the first to hear that it is over. */
  endIfGenerationOver(error: unknown): void {
    if (isGenerationOver(error)) this.end(`the group is rebalancing (${messageOf(error)})`);
  }

  end(reason: string): void {
    clearTimeout(this.#expiry);
    this.#ended.abort(new QuittanceError('LEASE_LOST', `The partition was given up: ${reason}.`));
  }

  #expire(): void {
    this.end(`no heartbeat was answered within sessionTimeout (${this.#sessionMs} ms)`);
  }

  #renew(askedAt: number): void {
    this.#expiresAt = askedAt + this.#sessionMs;
    clearTimeout(this.#expiry);
    this.#expiry = setTimeout(() => this.#expire(), this.#expiresAt - performance.now());
  }

  async #every(intervalMs: number, task: () => Promise<void>): Promise<void> {
    while (!this.lost.aborted) {
      await sleep(intervalMs, undefined, { signal: this.lost })
        .then(task)
        .catch((error) => this.endIfGenerationOver(error));
    }
  }
}
