import type { Books } from '../books/books.ts';
import type { CustodySubscription } from '../custody/custody-subscription.ts';
import type { Handler } from '../handler/handler.ts';
import type { Room } from '../intake/room.ts';
import type { Valve } from '../intake/valve.ts';
import type { ReservationKeeper } from '../lease/reservation-keeper.ts';
import type { Events } from '../observe/events.ts';
import type { Tracing } from '../observe/tracing.ts';
import type { Destinations } from '../outbox/destinations.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { RequestSlot } from '../reserve/slots.ts';
import type { CommitQueues } from '../share/commit-queues.ts';
import type { ConsumerConfig } from './consumer-options.ts';

/** What every part of a running worker may use. */
export interface Services {
  readonly runtime: Runtime;
  readonly log: Logger;
  readonly books: Books;
  readonly events: Events;
  readonly tracing: Tracing | undefined;
}

/** Where a worker's handlers can publish. */
export interface Outgoing {
  readonly destinations: Destinations;
  /** The worker's own relay, if it runs one. */
  readonly relay: { nudge(): void } | undefined;
}

/** One of a consumer's handlers, with the hash of its contract there. */
export interface Step {
  readonly handler: Handler;
  readonly contract: string;
  /** Absent without a rate limit or a breaker. */
  readonly valve: Valve | undefined;
}

/** What the stages share while they take a message through one consumer. */
export interface Pipeline extends Services, Outgoing {
  readonly config: ConsumerConfig;
  /** In the order they run. */
  readonly steps: readonly Step[];
  readonly room: Room;
  readonly requestSlot: RequestSlot;
  readonly reservations: ReservationKeeper;
  readonly custody: CustodySubscription;
  readonly commitQueues: CommitQueues;
}
