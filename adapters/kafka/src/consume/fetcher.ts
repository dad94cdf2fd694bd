import { groupBy, messageOf, QuittanceError } from '@quittance/core';
import { type Batch, readBatches } from '../log/batches.ts';
import { type LogSlice, readFetchReply } from '../log/fetch-reply.ts';
import type { Cluster, Route } from '../wire/cluster.ts';
import { type BrokerAddress, nameOf } from '../wire/connection.ts';
import { failureOfCode } from '../wire/failure.ts';
import { readPlaces } from '../wire/offsets.ts';
import type { Window } from './window.ts';

const FETCH_BYTES = 1024 * 1024;
/** A partition with this many records waiting needs no more yet. */
const ENOUGH_WAITING = 500;
/** A fetch that leaves a partition out returns sooner, since that one may want more at any moment. */
const WAIT_MS = { all: 500, some: 50 };
/** A batch that could not be read is left alone for this long, since each try costs the other partitions time. */
const UNREADABLE_PAUSE_MS = 10_000;

export interface FetchSettings {
  readonly maxBatchBytes: number;
  /** Where a partition with no commit begins, if not at its first record. */
  readonly since: Date | undefined;
}

export interface FetchListener {
  /** A fetch has ended, with or without records. */
  onFetched(): void;
  onFailure(error: unknown): void;
  /** A partition is not read from the group's offset. It is said only once, so it must reach a person. */
  onReset(notice: string): void;
}

/** Fills the windows that have room, with one fetch in flight per leader. It fetches only when asked to. */
export class Fetcher {
  readonly #cluster: Cluster;
  readonly #windows: ReadonlyMap<string, Window>;
  readonly #settings: FetchSettings;
  readonly #listener: FetchListener;
  readonly #busy = new Set<Window>();
  readonly #pausedUntil = new Map<Window, number>();
  /** What was fetched and is still bytes. As objects, small records take far more memory. */
  readonly #packed = new Map<Window, Iterator<Batch>>();
  #byLeader: Map<BrokerAddress | undefined, Window[]> | undefined;
  #locating = false;

  constructor(cluster: Cluster, windows: readonly Window[], settings: FetchSettings, listener: FetchListener) {
    this.#cluster = cluster;
    this.#windows = new Map(windows.map((window) => [nameOf(window), window]));
    this.#settings = settings;
    this.#listener = listener;
  }

  /** Moves fetched records into the windows that are running low. */
  unpack(): void {
    for (const [window, batches] of this.#packed) this.#unpack(window, batches);
  }

  fill(): void {
    if (this.#windows.size === 0) return;
    if (!this.#byLeader) void this.#locate();
    for (const [leader, windows] of this.#byLeader ?? []) {
      if (windows.some((window) => this.#busy.has(window))) continue;
      const readable = windows.filter((window) => performance.now() >= (this.#pausedUntil.get(window) ?? 0));
      const runningLow = readable.filter(
        (window) => window.hasRoom && window.waiting < ENOUGH_WAITING && !this.#packed.has(window),
      );
      if (runningLow.length === 0) continue;
      void this.#fetch(leader, runningLow, runningLow.length < readable.length ? WAIT_MS.some : WAIT_MS.all);
    }
  }

  async #locate(): Promise<void> {
    if (this.#locating) return;
    this.#locating = true;
    try {
      const layout = await this.#cluster.layout([...new Set([...this.#windows.values()].map(({ topic }) => topic))]);
      const leaders = new Map(layout.map((partition) => [nameOf(partition), partition.leader]));
      this.#byLeader = groupBy(this.#windows.values(), (window) => leaders.get(nameOf(window)));
      this.fill();
    } catch (error) {
      this.#listener.onFailure(error);
    }
    this.#locating = false;
  }

  async #fetch(leader: BrokerAddress | undefined, windows: readonly Window[], waitMs: number): Promise<void> {
    for (const window of windows) this.#busy.add(window);
    // A fetch waits for as long as a quota demands.
    const route = { address: leader, sendBy: Number.POSITIVE_INFINITY };
    try {
      const unplaced = windows.filter(({ position }) => position === undefined);
      if (unplaced.length > 0) await this.#place(route, unplaced);
      const from = windows.map(({ topic, partition, position = 0n, freeBytes }) => ({
        topic,
        partition,
        offset: position,
        maxBytes: Math.min(freeBytes, FETCH_BYTES),
      }));
      const reply = await this.#cluster.call(route, (connection) => connection.fetch({ from, waitMs }));
      for (const slice of readFetchReply(reply)) this.#store(slice);
    } catch (error) {
      this.#fail(error);
    }
    for (const window of windows) this.#busy.delete(window);
    this.#listener.onFetched();
  }

  async #place(route: Route, windows: readonly Window[]): Promise<void> {
    for (const [window, range] of await readPlaces(this.#cluster, route, windows, this.#settings.since)) {
      const { committed } = window;
      window.position = range.resumeAt;
      if (committed === undefined || committed === window.position) continue;
      const consequence =
        committed < range.start ? 'The records between were deleted unread.' : 'Records may come again.';
      this.#listener.onReset(
        `The group's offset in ${nameOf(window)} (${committed}) is outside the log, so reading starts at ${range.start}. ${consequence}`,
      );
    }
  }

  /** One partition's trouble leaves the others in the reply alone. */
  #store(slice: LogSlice): void {
    const window = this.#windows.get(nameOf(slice));
    if (window?.position === undefined) return;
    if (slice.errorCode !== 0) {
      this.#fail(failureOfCode(slice.errorCode, nameOf(slice)));
      return;
    }
    this.#unpack(window, readBatches(slice, window.position, this.#settings.maxBatchBytes));
  }

  #unpack(window: Window, batches: Iterator<Batch>): void {
    try {
      do {
        if (window.waiting >= ENOUGH_WAITING) return void this.#packed.set(window, batches);
        const next = batches.next();
        if (next.done) break;
        window.append(next.value);
      } while (window.hasRoom);
    } catch (error) {
      this.#pausedUntil.set(window, performance.now() + UNREADABLE_PAUSE_MS);
      this.#listener.onFailure(
        new QuittanceError(
          'SOURCE_UNREACHABLE',
          `The batch at ${nameOf(window)}:${window.position} cannot be read, and the partition waits there: ${messageOf(error)}.`,
        ),
      );
    }
    this.#packed.delete(window);
  }

  #fail(error: unknown): void {
    this.#byLeader = undefined;
    this.#listener.onFailure(error);
  }
}
