import { checkKeys, type Duration, parseDuration } from '@quittance/core';
import type { SendOptions } from '../memory-broker/message.ts';
import { type HarnessOptions, resolveStage } from './options.ts';
import type { MessageOutcome } from './outcome.ts';
import { outOfPatience } from './patience.ts';
import { closedError, type Sandbox } from './sandbox.ts';
import { Stage } from './stage.ts';

/** A real worker, on a queue and a database of its own, for which time passes only when the test says so. */
export interface Harness extends Sandbox {
  /**
   * Sends a message, and resolves when nothing more can happen to it until time passes. A string or bytes go as they
   * are, other values as JSON. Rejects with `TIMEOUT` if a handler hangs and nobody calls `advance`.
   */
  deliver(body: unknown, options?: SendOptions): Promise<MessageOutcome>;
  /**
   * Lets time pass, and runs the retries and lookups that fall due. It passes for handlers that are running already,
   * which is how a test reaches `lease.cap`. It stands still for those that start on the way, unless they hang.
   */
  advance(duration: Duration): Promise<void>;
  /** What has become by now of a message that was delivered. */
  inspect(messageId: string): Promise<MessageOutcome>;
  /** Aborts what is running, and gives up the database. Idempotent. */
  close(): Promise<void>;
}

/** As long as the wait between two polls of custody, where a redrive is found. */
const FIRST_STRIDE_MS = 500;
/**
 * A worker that waits for another's commit, or for a publication, asks again within the first. One that has had several
 * messages at once records its acks within the second.
 */
const FURTHER_LOOKS_MS = [20, 50];
const TO_REACH_THE_CAP = ' If it is meant to hang, call advance() before you await deliver().';

class StagedHarness {
  readonly #stage: Stage;
  readonly #patienceMs: number;
  readonly #reports = new Set<Promise<unknown>>();
  #advancing: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  constructor(stage: Stage, patienceMs: number) {
    this.#stage = stage;
    this.#patienceMs = patienceMs;
  }

  deliver(body: unknown, options: SendOptions = {}): Promise<MessageOutcome> {
    const report = this.#deliver(body, options);
    this.#reports.add(report);
    void Promise.allSettled([report]).then(() => this.#reports.delete(report));
    return report;
  }

  async advance(duration: Duration): Promise<void> {
    const ms = parseDuration('The time to advance', duration);
    const advancing = Promise.allSettled([this.#advancing]).then(() => this.#pass(ms));
    this.#advancing = advancing;
    try {
      await advancing;
    } finally {
      if (this.#advancing === advancing) this.#advancing = undefined;
    }
  }

  async inspect(messageId: string): Promise<MessageOutcome> {
    await this.#stage.clock.quiet();
    return this.#stage.outcomes.of(messageId);
  }

  close(): Promise<void> {
    this.#closing ??= this.#stage.close();
    return this.#closing;
  }

  async #deliver(body: unknown, options: SendOptions): Promise<MessageOutcome> {
    checkKeys('deliver', options, ['headers', 'orderingKey', 'id']);
    if (this.#stage.closed) throw closedError();
    const messageId = this.#stage.send(body, options);
    let outcome = await this.#outcomeAtRest(messageId);
    for (const ms of FURTHER_LOOKS_MS) {
      if (outcome.settlement !== 'unsettled' || outcome.evidence?.retryAt || this.#advancing) break;
      this.#stage.clock.leap(ms);
      outcome = await this.#outcomeAtRest(messageId);
    }
    return outcome;
  }

  async #outcomeAtRest(messageId: string): Promise<MessageOutcome> {
    for (;;) {
      const [hung] = await this.#stage.rest();
      if (!hung) return this.#stage.outcomes.of(messageId);
      if (!this.#advancing) throw outOfPatience(`${hung.name} of ${hung.workflow}`, this.#patienceMs, TO_REACH_THE_CAP);
    }
  }

  async #pass(ms: number): Promise<void> {
    const stage = this.#stage;
    const { clock, code, pace } = stage;
    await clock.quiet();
    const end = clock.now() + ms;
    pace.sawActivity(clock.now());
    for (let overtaken = code.live; ; overtaken = await stage.rest((invocation) => !invocation.overtaken)) {
      if (stage.closed) throw closedError();
      for (const invocation of overtaken) invocation.overtaken = true;
      // A pending `deliver` tells of the first attempt, so it must look before the next one starts.
      if (code.live.length === 0) await Promise.allSettled(this.#reports);
      if (clock.now() >= end) return;
      clock.leap(Math.min(pace.strideMs(clock.now(), FIRST_STRIDE_MS), end - clock.now()));
    }
  }
}

/**
 * Starts a worker for one test: the real pipeline and the real SQL, on embedded Postgres and a queue in memory. The
 * database begins empty. Close the harness, so that the next one need not start Postgres again.
 */
export async function createHarness(options: HarnessOptions): Promise<Harness> {
  const config = resolveStage('createHarness', options);
  const stage = await Stage.open(config);
  const harness = new StagedHarness(stage, config.patienceMs);
  try {
    await stage.startWorker();
  } catch (error) {
    await harness.close();
    throw error;
  }
  return {
    ...stage.sandbox,
    deliver: (body, sent) => harness.deliver(body, sent),
    advance: (duration) => harness.advance(duration),
    inspect: (messageId) => harness.inspect(messageId),
    close: () => harness.close(),
  };
}
