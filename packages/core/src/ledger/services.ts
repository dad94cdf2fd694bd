import type { Events } from '../observe/events.ts';
import type { Tracing } from '../observe/tracing.ts';
import type { Logger } from '../ports/logger.ts';
import type { Runtime } from '../ports/runtime.ts';
import type { LedgerClient } from './client.ts';

/** What one running worker has one of. A part that needs only some of them takes a `Pick`. */
export interface Services {
  readonly runtime: Runtime;
  /** It sums up a flood of one warning or error. */
  readonly log: Logger;
  /** It keeps every line: for handlers' own, and for one that may be the only record of a provider's answer. */
  readonly fullLog: Logger;
  readonly ledger: LedgerClient;
  readonly events: Events;
  readonly tracing: Tracing | undefined;
}
