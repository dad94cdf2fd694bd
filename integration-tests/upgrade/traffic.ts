import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished } from 'vitest';
import type { Service } from './service.ts';

const ROUND = 4;
const PAUSE_MS = 20;

/** Rounds of orders, with a duplicate in each. A round waits for the last, so one writer that is held up stops them all. */
export class Traffic {
  readonly sent: string[] = [];
  longestRoundMs = 0;
  readonly #service: Service;
  readonly #running: Promise<void>;
  #stopped = false;

  constructor(service: Service) {
    this.#service = service;
    this.#running = this.#run();
    onTestFinished(() => {
      this.#stopped = true;
    });
  }

  /** Resolves once rounds that were sent after this call have been settled. */
  async flows(rounds = 3): Promise<void> {
    const goal = this.sent.length + (rounds + 1) * ROUND;
    await expect.poll(() => this.sent.length).toBeGreaterThanOrEqual(goal);
  }

  /** Resolves once all that was sent has been settled and its receipts published. */
  async stop(): Promise<void> {
    this.#stopped = true;
    await this.#running;
    await expect.poll(() => this.#service.published).toEqual(expect.arrayContaining(this.sent));
  }

  async #run(): Promise<void> {
    while (!this.#stopped) {
      const ids = Array.from({ length: ROUND }, (_, index) => `traffic-${this.sent.length + index}`);
      this.sent.push(...ids);
      const began = performance.now();
      for (const id of [...ids, ...ids.slice(0, 1)]) this.#service.send('traffic', id);
      await this.#service.broker.drained('traffic');
      this.longestRoundMs = Math.max(this.longestRoundMs, performance.now() - began);
      await sleep(PAUSE_MS);
    }
  }
}
