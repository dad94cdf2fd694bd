import { factOf, subjectOf } from './releases.ts';
import type { EffectRow } from './rows.ts';
import type { Tables } from './tables.ts';

/** What a ledger lost when it went back in time. */
export interface Rewind {
  readonly atMs: number;
  /** Whether the ledger itself shows that it was restored. */
  readonly leftSign: boolean;
  readonly lostNothing: boolean;
  readonly lostEffects: readonly EffectRow[];
  /** Messages that were stored after the backup, and so may have been acknowledged for nothing. */
  readonly lostMessages: ReadonlySet<string>;
  readonly lostEntries: ReadonlySet<string>;
  /** The calls that were recorded after the backup, by `callId`. */
  readonly lostCalls: ReadonlySet<string>;
}

export function callId({ fact, fence }: { readonly fact: string; readonly fence: number }): string {
  return `${fact} at ${fence}`;
}

/** Collects what commits after a backup, all of which a restore will lose. */
export class Backup {
  readonly tables: Tables;
  readonly #messages = new Set<string>();
  readonly #calls = new Set<string>();
  #commits = 0;

  constructor(tables: Tables) {
    this.tables = tables.copy();
  }

  /** Called after each commit, since a row may come and go again before the restore. */
  compareWith({ custody, calls, operations }: Tables): void {
    this.#commits++;
    for (const row of custody.values()) if (!this.tables.custody.has(row.id)) this.#messages.add(row.message_id);
    for (const [id, call] of calls) {
      const operation = operations.get(call.operation_id);
      const subject = operation && subjectOf(operation);
      if (subject && !this.tables.calls.has(id))
        this.#calls.add(callId({ fact: factOf(subject.step, subject.orderId), fence: call.fence }));
    }
  }

  restoredOver(present: Tables, restore: Pick<Rewind, 'atMs' | 'leftSign'>): Rewind {
    return {
      ...restore,
      lostNothing: this.#commits === 0,
      lostEffects: present.effects.slice(this.tables.effects.length),
      lostMessages: this.#messages,
      lostEntries: new Set([...present.outbox.keys()].filter((id) => !this.tables.outbox.has(id))),
      lostCalls: this.#calls,
    };
  }
}
