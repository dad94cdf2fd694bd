import type { ConsumerConfig } from '../config/consumer.ts';
import type { CustodySubscription } from '../custody/custody-subscription.ts';
import type { RoundingWarning } from '../delivery/rounding-warning.ts';
import type { Step } from '../delivery/step.ts';
import type { PrefetchBuffer } from '../intake/buffer.ts';
import type { ReservationRenewer } from '../lease/reservation-renewer.ts';
import type { Services } from '../ledger/services.ts';
import type { ConsumerSlots } from '../limits/slots.ts';
import type { Outgoing } from '../outbox/lazy-outbox.ts';
import type { ScopeLabel } from '../ports/broker/scope.ts';
import type { Replays } from '../reserve/replays.ts';
import type { CommitQueues } from '../run/batch/commit-queues.ts';
import type { Recorder } from '../settle/recorder.ts';

/** One consumer, assembled. Each stage declares the few parts that it uses, and this satisfies them all. */
export interface ConsumerParts extends Services, Outgoing {
  readonly config: ConsumerConfig;
  /** In the order they run. */
  readonly steps: readonly Step[];
  /** What runs in their place for a sender's test. */
  readonly testSteps: readonly Step[];
  /** Its broker's, also for a message that comes from custody. */
  readonly scope: ScopeLabel;
  readonly buffer: PrefetchBuffer;
  readonly slots: ConsumerSlots;
  readonly reservations: ReservationRenewer;
  readonly custody: CustodySubscription;
  readonly commitQueues: CommitQueues;
  readonly recorder: Recorder;
  readonly wroteNothing: Set<string>;
  readonly replays: Replays;
  readonly rounding: RoundingWarning;
}
