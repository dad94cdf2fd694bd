import type { InFlight } from '../../delivery/in-flight.ts';
import type { ShardClient } from '../../ledger/shard-client.ts';
import type { Handover } from '../../ports/ledger/custody.ts';
import { type Outcome, RELEASE_NOW } from '../../settle/outcome.ts';
import type { Settled } from '../../settle/recorder.ts';
import type { Stored } from '../../settle/settle.ts';
import type { ConsumerParts } from '../consumer-parts.ts';
import type { Feed } from '../feed.ts';
import type { ShardedParts } from './parts.ts';
import { routeOf } from './route.ts';
import { awayTerms, passedOnTerms, shardDownTerms } from './terms.ts';

/**
 * One delivery on a sharded ledger. It chooses the shard, and sets the delivery aside if that shard goes away: the
 * message then waits in another's custody, and gives up its slot. What it had asked of the shard goes on being repeated,
 * so a known result is still written and no attempt is spent.
 */
export class ShardedDelivery {
  readonly #inFlight: InFlight;
  readonly #feed: Feed;
  readonly #sharded: ShardedParts;
  readonly #from: ShardClient;
  readonly #setAside: Promise<Outcome>;
  #onSetAside: (outcome: Outcome) => void = () => {};
  #unwatch: (() => void) | undefined;
  /** The shard that the ids in its outcome belong to. */
  #shard: ShardClient;
  #storedOn: ShardClient | undefined;
  #isWorking = true;

  /** `from` is the shard whose custody it came from, or for a delivery from the broker, the home shard. */
  constructor(inFlight: InFlight, feed: Feed, sharded: ShardedParts, from: ShardClient) {
    this.#inFlight = inFlight;
    this.#feed = feed;
    this.#sharded = sharded;
    this.#shard = this.#from = from;
    this.#setAside = new Promise((resolve) => {
      this.#onSetAside = resolve;
    });
  }

  /** The parts with which its handlers are to run, unless it has an outcome without them. */
  async route(): Promise<ConsumerParts | Outcome> {
    const inFlight = this.#inFlight;
    const { shard, outcome } = await routeOf({ ...this.#sharded, inFlight, from: this.#from }, this.#feed);
    if (inFlight.row && shard !== this.#from) return this.#passOn(shard);
    // Its sender's time may have run out meanwhile, and it is then being stored where it was.
    if (this.#storedOn) return RELEASE_NOW;
    this.#shard = shard;
    if (outcome) return outcome;
    this.#watch(shard);
    return this.#sharded.partsOn(shard);
  }

  /** The outcome that `decided` brings from `work`, unless the delivery is set aside first. */
  outcome(work: Promise<Outcome>, decided: Promise<Outcome>): Promise<Outcome> {
    const inFlight = this.#inFlight;
    if (inFlight.row) this.#watch(this.#from);
    const ended = Promise.allSettled([work]).then(() => {
      this.#isWorking = false;
      this.#unwatch?.();
    });
    // Only once every delivery of the shard is cancelled, or the slot would go to another of them.
    void this.#setAside.then(() => {
      inFlight.letGo();
      return this.#sharded.partsOn(this.#from).buffer.whileWaiting(inFlight, ended);
    });
    return Promise.race([decided, this.#setAside]);
  }

  /** Stores its message on its shard, or on any other while that one is away. */
  readonly store = async (asked: Handover): Promise<Stored> => {
    const { shards, partsOn } = this.#sharded;
    const own = this.#shard;
    for (let shard = own; ; shard = await shards.any()) {
      this.#storedOn = shard;
      const handover = shard === own ? asked : { ...asked, terms: awayTerms(this.#inFlight, own.name) };
      const result = await shard.ask(() => shard.ledger.handovers.add(handover));
      if (!result) continue;
      if (handover.terms.dueInMs === 0) partsOn(shard).custody.nudge();
      return { result, terms: handover.terms };
    }
  };

  /** It does not wait for a shard that is away. */
  async record(settled: Settled): Promise<void> {
    const shard = (this.#inFlight.operations.length === 0 && this.#storedOn) || this.#shard;
    const recorded = this.#sharded.partsOn(shard).recorder.record(this.#inFlight, settled);
    if (recorded) await shard.ask(() => recorded);
  }

  /** Resolves once a stop need no longer wait for `work`. The answer to an outside call is worth waiting for. */
  async finished(work: Promise<Outcome>): Promise<void> {
    const ended = Promise.allSettled([work]);
    await Promise.race([ended, this.#setAside]);
    const { steps } = this.#sharded.partsOn(this.#shard);
    if (steps.some(({ handler }) => this.#inFlight.hasCalledIn(handler.policy.workflow))) await ended;
  }

  #watch(shard: ShardClient): void {
    const inFlight = this.#inFlight;
    const setAside = (): void => {
      this.#unwatch?.();
      // An attempt that is under way goes on. A row stays where it is, and its claim runs out.
      inFlight.onLost(undefined);
      if (inFlight.row) inFlight.lose();
      else inFlight.cancel();
      this.#onSetAside({ kind: 'hand-over', terms: awayTerms(inFlight, shard.name) });
    };
    this.#unwatch?.();
    if (!this.#isWorking) return;
    if (shard.away) setAside();
    else this.#unwatch = shard.onAway(setAside);
  }

  /** The row is removed only once the other shard has its own. A crash in between leaves a copy, which is a duplicate. */
  async #passOn(shard: ShardClient): Promise<Outcome> {
    const inFlight = this.#inFlight;
    const { arrival, delivery: message } = inFlight;
    const handover = {
      deliveryId: arrival.id,
      consumer: arrival.consumer,
      message,
      terms: passedOnTerms(this.#from.name),
    };
    inFlight.bind(inFlight.row?.bound ?? []);
    const result = await shard.ask(() => shard.ledger.handovers.add(handover));
    if (!result) return { kind: 'hand-over', terms: awayTerms(inFlight, shard.name) };
    if ('unstorable' in result) {
      const reason = inFlight.redactor.reason(`The shard ${shard.name} cannot store it: ${result.unstorable}`);
      return { kind: 'hand-over', terms: shardDownTerms(inFlight, reason) };
    }
    this.#sharded.partsOn(shard).custody.nudge();
    return { kind: 'passed-on', receipt: result };
  }
}
