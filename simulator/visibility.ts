import type { Ledger } from 'quittance';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Unheld } from './open-items.ts';
import { nameOf } from './releases.ts';
import { TIMED_MS } from './timing.ts';
import type { Verdict } from './verdict.ts';

/** A dead worker is listed for 20 s more, and a row that no code serves is looked at every 30 s. */
const GRACE_MS = 60_000;
/** The ledger cannot see into the broker, so an operation that workers could serve must first be overdue. */
const OVERDUE_MS = 15 * 60_000 + GRACE_MS;
const FIRST_LOOK_MS = 200;

interface Watch {
  readonly since: number;
  askAt: number;
  shown: boolean;
}

/** Requires that the ledger shows a person whatever has no holder. It asks the ledger only about such items. */
export class Visibility {
  readonly #clock: VirtualClock;
  readonly #ledger: Ledger;
  readonly #verdict: Verdict;
  readonly #watches = new Map<string, Watch>();
  #asking = false;

  constructor(clock: VirtualClock, ledger: Ledger, verdict: Verdict) {
    this.#clock = clock;
    this.#ledger = ledger;
    this.#verdict = verdict;
  }

  /** When it will next ask, if anything has yet to be seen. */
  get nextAt(): number | undefined {
    const times = [...this.#watches.values()].filter(({ shown }) => !shown).map(({ askAt }) => askAt);
    return times.length > 0 ? Math.min(...times) : undefined;
  }

  /** A deploy or a person's action can give the ledger new reason to wait for an operation's message. */
  forgetOperations(unheld: ReadonlyMap<string, Unheld>): void {
    for (const [name, { kind }] of unheld) if (kind === 'operation') this.#watches.delete(name);
  }

  /** `mayAsk` is false just after a leap of the clock, when every worker looks dead. */
  afterStep(unheld: ReadonlyMap<string, Unheld>, mayAsk: boolean): void {
    const now = this.#clock.now();
    for (const name of this.#watches.keys()) if (!unheld.has(name)) this.#watches.delete(name);
    for (const [name, item] of unheld) {
      const watch = this.#watches.get(name) ?? { since: now, askAt: now + FIRST_LOOK_MS, shown: false };
      this.#watches.set(name, watch);
      if (mayAsk && !this.#asking && !watch.shown && watch.askAt <= now) void this.#ask(name, item, watch);
    }
  }

  async #ask(name: string, item: Unheld, watch: Watch): Promise<void> {
    const waitedMs = this.#clock.now() - watch.since;
    this.#asking = true;
    watch.shown = await this.#isShown(item);
    this.#asking = false;
    const graceMs =
      item.kind === 'operation' && item.served ? OVERDUE_MS : GRACE_MS + (item.kind === 'outbox' ? TIMED_MS : 0);
    watch.askAt = watch.since + (waitedMs < 20_000 ? 25_000 : graceMs);
    const inTime = watch.shown || waitedMs < graceMs || this.#watches.get(name) !== watch;
    this.#verdict.require(inTime, 'everything has a holder or is shown', `nobody holds ${name}, and nobody is told`);
  }

  async #isShown(item: Unheld): Promise<boolean> {
    const { needsPerson } = await this.#ledger['~store'].operating.attention();
    const lists = (wanted: string | undefined): boolean => needsPerson.some(({ cause }) => cause === wanted);
    if (item.kind === 'outbox') return lists('unrelayed');
    if (item.kind === 'row') return lists(item.row.cause) || (item.row.due_at !== null && lists('unserved'));
    if (!lists('no-message')) return false;
    const incidents = await this.#ledger.incidents();
    return incidents.some(({ operation }) => operation && nameOf(operation) === nameOf(item.operation));
  }
}
