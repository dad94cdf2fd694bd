import { RefusedStatement } from '../errors.ts';
import type { Events } from '../observe/events.ts';
import type { DeliverySettlement, SettlementRecord } from '../ports/ledger/arrival.ts';
import type { ConsumedMessage } from '../ports/ledger/calls.ts';
import type { CrashNote, CustodyReceipt, Handover, Return, Unstorable } from '../ports/ledger/custody.ts';
import type { BoundOperation, OperationSnapshot } from '../ports/ledger/operation.ts';
import type { Admission, Admitted, LedgerStore, Release, Takeover } from '../ports/ledger/store.ts';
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

/** One worker's way to the ledger: writes for many messages share a commit, and each is repeated until it lands. */
export class LedgerClient {
  /** For the calls that must not be repeated blindly: a handler's transaction, renewals and polls. */
  readonly store: LedgerStore;
  readonly availability: Availability;
  readonly congestion: Congestion;
  readonly admissions: Batcher<Admission, Admitted | RefusedStatement>;
  readonly takeovers: Batcher<Takeover, OperationSnapshot | undefined | RefusedStatement>;
  readonly custodyPoll: CustodyPoll;
  readonly handovers: Batcher<Handover, CustodyReceipt | Unstorable>;
  readonly returns: Batcher<Return, boolean>;
  readonly rowCrashes: Batcher<CrashNote, boolean>;
  readonly bindings: Batcher<ConsumedMessage, BoundOperation[]>;
  /** A record's times are by the runtime's clock until it is sent. */
  readonly settlements: Batcher<SettlementRecord, void>;
  readonly handoverSettlements: Batcher<DeliverySettlement, void>;
  readonly #releases: Batcher<Release, OperationSnapshot | undefined | RefusedStatement>;

  constructor(store: LedgerStore, runtime: Runtime, log: Logger, events: Events, shard?: string) {
    this.store = store;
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
    this.#releases = new Batcher(runtime, (items) =>
      this.availability.persistEach(items, (some) => store.release(some)),
    );
    this.handovers = new Batcher(runtime, (items) => this.write(() => store.custody.store(items)));
    this.returns = new Batcher(runtime, (items) => this.write(() => store.custody.giveBack(items)));
    this.rowCrashes = new Batcher(runtime, (items) => this.write(() => store.custody.noteCrashes(items)));
    this.custodyPoll = new CustodyPoll(store.custody, runtime);
    this.bindings = new Batcher(runtime, (items) => this.write(() => store.bindings(items)));
    const recorder = <Item extends DeliverySettlement>(
      record: (items: Item[]) => Promise<void>,
    ): Batcher<Item, void> => {
      let gathers = false;
      const send = (items: Item[]): Promise<[]> => {
        // One message of a list has several records, and is no sign of load.
        gathers = items.length < RECORDS.enough && items.some(({ arrivalId }) => arrivalId !== items[0]?.arrivalId);
        // A worker that stops before these are written leaves the evidence claiming less than happened, which is safe.
        return this.write(() => record(items.map(timedFrom(runtime.now())))).then(nothing, nothing);
      };
      const pace = (leave: () => void): void =>
        void (gathers ? runtime.after(RECORDS.gatherMs, leave) : runtime.soon(leave));
      return new Batcher(runtime, send, { pace });
    };
    this.settlements = recorder((items) => store.recordSettlements(items));
    this.handoverSettlements = recorder((items) => store.custody.recordSettlements(items));
  }

  /** Ends a reservation, and gives where its operation stands: `undefined` if the ledger no longer has it. */
  async release(release: Release): Promise<OperationSnapshot | undefined> {
    const result = await this.#releases.add(release);
    // One that is refused is repeated by itself, where it holds up no other.
    return result instanceof RefusedStatement ? (await this.write((store) => store.release([release])))[0] : result;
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
