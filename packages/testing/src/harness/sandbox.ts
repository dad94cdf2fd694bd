import { type Duration, QuittanceError } from '@quittance/core';
import type { PgliteLedger } from 'quittance/pglite';
import type { SendOptions } from '../memory-broker/message.ts';
import type { PublishedMessage } from './publications.ts';
import type { RunningCode } from './running-code.ts';

/** Where a handler under test leaves its effects. */
export interface Sandbox {
  /** The ledger, on embedded Postgres. Its `query` reaches your own tables. */
  readonly ledger: Omit<PgliteLedger, 'migrate' | 'close' | '~store'>;
  /** What the outbox has published to a destination, oldest first. A repeat under the same id is listed once. */
  readonly published: (destination: string) => PublishedMessage[];
  /**
   * Sends another message to the handler's queue, as a provider's webhook would, at once or `after` that much time.
   * Resolves when workers have done all that they can for now, so a mock that awaits it replies after its own event.
   */
  readonly send: (body: unknown, options?: SendOptions & { readonly after?: Duration | undefined }) => Promise<void>;
}

export function closedError(): QuittanceError {
  return new QuittanceError('WORKER_STATE', 'This harness has been closed. Make a new one.');
}

/** The ledger as a test may use it: not once it has gone to the next test, and not where the call could only hang. */
export function guardedLedger(ledger: PgliteLedger, code: RunningCode, closed: AbortSignal): Sandbox['ledger'] {
  const { migrate, close, '~store': store, ...offered } = ledger;
  const guard =
    (name: string, method: (...args: never[]) => unknown) =>
    async (...args: never[]): Promise<unknown> => {
      if (closed.aborted) throw closedError();
      if (code.caller?.usedTx) {
        throw new QuittanceError(
          'TRANSACTION_CONTROL',
          `The handler called ledger.${name} while its transaction was open. What it does there is outside tx, and ` +
            'would not be rolled back after a crash. Use tx.query.',
        );
      }
      return method(...args);
    };
  const guarded = Object.entries(offered).map(([name, method]) => [name, guard(name, method)]);
  return Object.fromEntries(guarded) as Sandbox['ledger'];
}
