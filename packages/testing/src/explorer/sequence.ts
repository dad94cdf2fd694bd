import { type CustodyEntry, formatDuration, type Identity } from '@quittance/core';
import { type HandlerFunction, leaseMsOf } from '../harness/handlers.ts';
import { outOfPatience } from '../harness/patience.ts';
import { QUEUE, Stage } from '../harness/stage.ts';
import type { ProcessEvent, WatchedProcess } from '../harness/watched-process.ts';
import type { Boundary, Fault } from '../simulation/faulty-process.ts';
import { ExplorationError } from './failure.ts';
import { canBeStruck, describeMishap, describeMoment, type Mishap, type Moment } from './mishap.ts';
import type { ExplorerConfig } from './options.ts';
import type { Playback } from './playback.ts';
import { Story } from './story.ts';
import { Tally } from './tally.ts';
import { notReset } from './verdict.ts';

/** Long enough for another worker to take over, even if the frozen one's last receive got the message once more. */
const FROZEN_FOR_LEASES = 4;
const MOST_STRIDES = 2_000;

/** Delivers the message on a fresh stage, lets one mishap strike, and goes on until workers have done all they can. */
export async function play(config: ExplorerConfig, mishap?: Mishap): Promise<Playback> {
  const stage = await Stage.open(config);
  try {
    return await new Sequence(config, stage, mishap).play();
  } finally {
    await stage.close();
  }
}

class Sequence {
  readonly #config: ExplorerConfig;
  readonly #stage: Stage;
  readonly #mishap: Mishap | undefined;
  readonly #story: Story;
  readonly #leaseMs: number;
  readonly #moments: Moment[] = [];
  readonly #invoked: HandlerFunction[] = [];
  readonly #identities = new Map<string, Identity>();
  #workflow: string | undefined;
  #ownCodeRan = true;
  #struck = false;

  constructor(config: ExplorerConfig, stage: Stage, mishap: Mishap | undefined) {
    this.#config = config;
    this.#stage = stage;
    this.#mishap = mishap;
    this.#story = new Story(stage.clock);
    this.#leaseMs = Math.max(...config.handlers.map(leaseMsOf));
  }

  async play(): Promise<Playback> {
    const { sandbox } = this.#stage;
    const before = await Tally.take(this.#config, sandbox);
    if (!before.empty) throw new ExplorationError(notReset(before));

    const first = await this.#stage.startWorker({
      faultAt: (boundary) => this.#reach(boundary),
      onEvent: (event) => this.#note('A', event),
    });
    this.#send();
    const waiting = await this.#toTheEnd(first);
    const tally = await Tally.take(this.#config, sandbox);
    if (waiting !== undefined) this.#story.tell('the message waits in custody for a person');
    this.#story.tell(`count finds ${tally.found}`);

    const suspects = tally.over || (tally.under && waiting === undefined) ? [...this.#identities.values()] : [];
    const operations = await Promise.all(suspects.map((identity) => sandbox.ledger.inspect(identity)));
    return {
      steps: this.#story.steps,
      tally,
      waiting,
      moments: this.#moments,
      struck: this.#struck,
      invoked: this.#invoked,
      operations: operations.filter((evidence) => evidence !== undefined),
    };
  }

  async #toTheEnd(first: WatchedProcess): Promise<CustodyEntry | undefined> {
    const { clock, pace, broker, sandbox, code } = this.#stage;
    let isReplaced = false;
    for (let strides = 0; strides < MOST_STRIDES; strides++) {
      const [hung] = await this.#stage.rest();
      if (hung)
        throw this.#unfinished(outOfPatience(`${hung.name} of ${hung.workflow}`, this.#config.patienceMs).message);

      // The request of a worker that was struck meanwhile would otherwise arrive after hours of virtual time.
      if (code.isCalling && (await code.changesWithin(this.#config.patienceMs))) continue;

      if (!isReplaced && (!first.alive || first.frozen)) {
        isReplaced = true;
        await this.#replace(first);
        continue;
      }
      // A frozen worker may have the database's only connection, and has yet to show what it does on waking.
      const { ready, inFlight, delayed } = broker.inspect(QUEUE);
      if (!first.frozen && ready + inFlight + delayed + this.#stage.scheduled === 0) {
        const entries = await sandbox.ledger.custody();
        const waiting = entries.find(({ dueAt }) => !dueAt);
        const isOver = waiting !== undefined || entries.length === 0;
        if (isOver && (await sandbox.ledger.outbox({ state: 'pending' })).length === 0) return waiting;
      }
      clock.leap(pace.strideMs(clock.now(), this.#leaseMs));
    }
    throw this.#unfinished(`The message was still being retried after ${formatDuration(clock.now())}.`);
  }

  async #replace(first: WatchedProcess): Promise<void> {
    if (!first.alive) {
      await first.kill();
      const tally = await Tally.take(this.#config, this.#stage.sandbox);
      if (!tally.empty) this.#story.tell(`count already finds ${tally.found}`);
    }
    // Not awaited: it cannot start while a frozen transaction has the connection.
    this.#stage.startWorker({ onEvent: (event) => this.#note('B', event) }).catch(() => {});
  }

  #send(): void {
    this.#stage.send(this.#config.message, this.#config.delivery);
  }

  #note(worker: string, event: ProcessEvent): void {
    this.#story.tellEvent(worker, event);
    if (event.kind === 'invoked') {
      this.#invoked.push(event);
      this.#ownCodeRan = true;
    } else if (event.kind === 'admitted') {
      const { identity } = event.admission;
      this.#identities.set(JSON.stringify(identity), identity);
      this.#workflow = identity.workflow;
      // Whose turn it was is known only now.
      const asked = this.#moments.findLast(({ call }) => call === 'ledger.admit');
      if (asked?.side === 'before')
        this.#moments[this.#moments.indexOf(asked)] = { ...asked, workflow: this.#workflow };
    }
  }

  #reach(boundary: Boundary): Fault | undefined {
    if (!canBeStruck(boundary)) return undefined;
    if (boundary.side === 'after' || this.#ownCodeRan) this.#moments.push({ ...boundary, workflow: this.#workflow });
    this.#ownCodeRan = this.#stage.code.live.length > 0;

    const { call, nth, side } = this.#mishap?.at ?? {};
    if (!this.#mishap || call !== boundary.call || nth !== boundary.nth || side !== boundary.side) return undefined;
    this.#struck = true;
    return this.#strike(this.#mishap);
  }

  #strike({ kind, at }: Mishap): Fault | undefined {
    const { broker, clock, pace, code } = this.#stage;
    const when = describeMoment(at);
    code.notify();
    switch (kind) {
      case 'crash':
        this.#story.tell(`worker A crashes ${when}`);
        return { kind };
      case 'freeze': {
        const ms = FROZEN_FOR_LEASES * this.#leaseMs;
        this.#story.tell(`worker A freezes ${when}`);
        clock.after(ms, () => this.#story.tell('worker A wakes, and carries on'));
        pace.stopAt(clock.now() + ms);
        return { kind, ms };
      }
      case 'redelivery':
        this.#story.tell(`the broker delivers the message again, ${when}`);
        if (broker.inspect(QUEUE).inFlight > 0) broker.faults.expireLeases(QUEUE);
        else this.#send();
        return undefined;
    }
  }

  #unfinished(why: string): ExplorationError {
    const sequence = this.#mishap ? `The sequence with ${describeMishap(this.#mishap)}` : 'The run without faults';
    const headline = `${sequence} did not finish. ${why}`;
    return new ExplorationError({ code: 'UNFINISHED', headline, steps: this.#story.steps, advice: [] });
  }
}
