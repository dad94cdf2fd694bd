import { RefusedStatement } from '../errors.ts';
import type { Events } from '../observe/events.ts';
import type { DeliverySettlement, SettlementRecord } from '../ports/ledger/arrival.ts';
import type { ConsumedMessage } from '../ports/ledger/calls.ts';
import type { CrashNote, CustodyReceipt, Handover, Return, Unstorable } from '../ports/ledger/custody.ts';
import type { BoundOperation, OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Admission, Admitted, LedgerStore, Release, Renewal, Takeover } from '../ports/ledger/store.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import { Batcher } from '../time/batcher.ts';
import { Availability } from './availability.ts';
import { Congestion } from './congestion.ts';
import { CustodyPoll } from './custody-poll.ts';

/** No message waits for the record of its ack, so under load these gather for a moment, unless many have already. */
const RECORDS = { gatherMs: 50, enough: 200 };

/**
 * Well below a sharing consumer's concurrency, so that some of its messages are admitted while others run and commit.
 */
const MOST_ADMISSIONS = 200;

const nothing = (): [] => [];

export type Writer<Item, Result> = Pick<Batcher<Item, Result>, 'add'>;

/** One worker's way to the ledger: writes for many messages share a commit, and each is repeated until it lands. */
export class LedgerClient {
  /** For the calls that must not be repeated blindly: a handler's transaction, claims and polls. */
  readonly store: LedgerStore;
  readonly availability: Availability;
  readonly congestion: Congestion;
  readonly admissions: Batcher<Admission, Admitted | RefusedStatement>;
  readonly takeovers: Batcher<Takeover, OperationSnapshot | undefined | RefusedStatement>;
  readonly custodyPoll: CustodyPoll;
  readonly handovers: Writer<Handover, CustodyReceipt | Unstorable>;
  readonly returns: Writer<Return, boolean>;
  readonly rowCrashes: Writer<CrashNote, boolean>;
  readonly bindings: Writer<ConsumedMessage, BoundOperation[]>;
  /** A record's times are by the runtime's clock until it is sent. */
  readonly settlements: Batcher<SettlementRecord, void>;
  readonly handoverSettlements: Batcher<DeliverySettlement, void>;
  /** Ends a reservation, and gives where its operation stands: `undefined` if the ledger no longer has it. */
  readonly releases: Batcher<Release, OperationSnapshot | undefined | RefusedStatement>;
  readonly #runtime: Runtime;

  constructor(store: LedgerStore, runtime: Runtime, log: Logger, events: Events, shard?: string) {
    this.store = store;
    this.#runtime = runtime;
    this.availability = new Availability(runtime, log, events, shard);
    this.congestion = new Congestion(runtime);
    this.takeovers = new Batcher(runtime, (items) =>
      this.availability.persistEach(items, (some) => store.reserve(some)),
    );
    this.admissions = new Batcher(
      runtime,
      (items) => this.availability.persistEach(items, (some) => store.admit(some)),
      {
        most: MOST_ADMISSIONS,
        pace: (leave): void => this.congestion.whenClear(leave),
      },
    );
    this.releases = new Batcher(runtime, (items) =>
      this.availability.persistEach(items, (some) => store.release(some)),
    );
    this.handovers = this.writer((items) => store.custody.store(items));
    this.returns = this.writer((items) => store.custody.giveBack(items));
    this.rowCrashes = this.writer((items) => store.custody.noteCrashes(items));
    this.custodyPoll = new CustodyPoll(store.custody, runtime);
    this.bindings = this.writer((items) => store.bindings(items));
    const recorder = <Item extends DeliverySettlement>(
      record: (items: Item[]) => Promise<void>,
    ): Batcher<Item, void> => {
      let gathers = false;
      const send = (items: Item[]): Promise<[]> => {
        // One message of a list has several records, and is no sign of load.
        gathers = items.length < RECORDS.enough && items.some(({ arrivalId }) => arrivalId !== items[0]?.arrivalId);
        // One that is refused, or not written before a stop, leaves the evidence claiming less than happened, which is safe.
        return this.availability
          .persistEach(items, (some) => record(some.map(timedFrom(runtime.now()))).then(nothing))
          .then(nothing, nothing);
      };
      const pace = (leave: () => void): void =>
        void (gathers ? runtime.after(RECORDS.gatherMs, leave) : runtime.soon(leave));
      return new Batcher(runtime, send, { pace });
    };
    this.settlements = recorder((items) => store.recordSettlements(items));
    this.handoverSettlements = recorder((items) => store.custody.recordSettlements(items));
  }

  /** Sends items together. One that is refused is repeated by itself, where it holds up no other. */
  writer<Item, Result>(send: (items: Item[]) => Promise<Result[]>): Writer<Item, Result> {
    const batcher = new Batcher(this.#runtime, (items: Item[]) => this.availability.persistEach(items, send));
    return {
      add: async (item): Promise<Result> => {
        const result = await batcher.add(item);
        return result instanceof RefusedStatement ? ((await this.write(() => send([item])))[0] as Result) : result;
      },
    };
  }

  /** Says of each reservation whether it is still held. Rejects in an outage, since a late renewal is of no use. */
  renew(renewals: Renewal[]): Promise<(boolean | RefusedStatement)[]> {
    return this.availability.tryEach(renewals, (some) => this.store.renew(some));
  }

  /** As `write`, but rejects if the database refuses it, which takes the message that needs it into custody. */
  writeUnlessRefused<T>(call: (store: LedgerStore) => Promise<T>): Promise<T> {
    return this.availability.persistUnlessRefused(() => call(this.store));
  }

  /** Resolves once the write is durable, however long the ledger is down. See `persist` for when it rejects. */
  write<T>(call: (store: LedgerStore) => Promise<T>): Promise<T> {
    return this.availability.persist(() => call(this.store));
  }
}

function timedFrom(now: number): <Item extends DeliverySettlement>(item: Item) => Item {
  const offset = (time: number | undefined): number | undefined => (time === undefined ? time : Math.round(time - now));
  return (item) => {
    if (!item.times) return item;
    const { leaseStart, leaseEnd, attempt } = item.times;
    return {
      ...item,
      times: { leaseStart: Math.round(leaseStart - now), leaseEnd: offset(leaseEnd), attempt: offset(attempt) },
    };
  };
}
