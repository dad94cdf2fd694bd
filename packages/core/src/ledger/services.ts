import type { Events } from '../observe/events.ts';
import type { Tracing } from '../observe/tracing.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { LedgerClient } from './client.ts';

/** What one running worker has one of. A part that needs only some of them takes a `Pick`. */
export interface Services {
  readonly runtime: Runtime;
  readonly log: Logger;
  readonly ledger: LedgerClient;
  readonly events: Events;
  readonly tracing: Tracing | undefined;
}
