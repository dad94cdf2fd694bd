import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { ERASED, type Subject } from './erase-rows.ts';

const PAGE = 2_000;
/** Every place that is not between two letters or digits. */
const EDGE = /(?<![\p{L}\p{N}])|(?![\p{L}\p{N}])/gu;

/** The keys of an erasure, and its tenant where all of that goes. */
class ErasedNames {
  readonly #subject: Subject;
  readonly #names: ReadonlySet<string>;
  readonly #longest: number;

  constructor(subject: Subject, found: readonly string[]) {
    const names = [...found, ...(subject.keys ?? [subject.tenant])];
    this.#subject = subject;
    this.#names = new Set(names);
    this.#longest = names.reduce((most, name) => Math.max(most, name.length), 0);
  }

  /** A person's text, without those of the names that stand in it as whole words. */
  outOf(text: string): string {
    const edges = [...text.matchAll(EDGE)].map(({ index }) => index);
    let kept = '';
    let copied = 0;
    for (const start of edges) {
      const isName = (end: number): boolean =>
        end > start && end - start <= this.#longest && this.#names.has(text.slice(start, end));
      const end = start < copied ? undefined : edges.findLast(isName);
      if (end === undefined) continue;
      kept += text.slice(copied, start) + ERASED;
      copied = end;
    }
    return kept + text.slice(copied);
  }

  /** An action's terms, with the names taken out of each part that is about the subject. */
  outOfTerms(terms: unknown): unknown {
    if (typeof terms !== 'object' || terms === null || Array.isArray(terms)) return terms;
    const { key, tenant = '', error } = terms as { key?: string; tenant?: string; error?: string };
    const isWhole = this.#subject.keys === undefined && tenant === this.#subject.tenant;
    const hasKey = key !== undefined && (isWhole || (this.#hasKey(key) && [this.#subject.tenant, ''].includes(tenant)));
    const parts = Object.fromEntries(Object.entries(terms).map(([name, part]) => [name, this.outOfTerms(part)]));
    return {
      ...(hasKey ? withoutKey(parts) : parts),
      ...(isWhole && { tenant: ERASED }),
      ...(error && { error: this.outOf(error) }),
    };
  }

  /** A conflicting payload that was run separately has its key with a hash behind it. */
  #hasKey(key: string): boolean {
    return this.#names.has(key) || this.#names.has(key.replace(/#[0-9a-f]{16}$/, ''));
  }
}

/** An effect's id would lead back to the key. */
function withoutKey(terms: object): object {
  return { ...terms, key: ERASED, ...('effectId' in terms && { effectId: ERASED }) };
}

/** The names of a subject whose operations have the keys `found`, with every key that was moved to one of them. */
export async function erasedNames(db: LedgerDb, subject: Subject, found: readonly string[]): Promise<ErasedNames> {
  const query: Query<{ key: string }> = {
    text: `
      with recursive moves as (
        select terms -> 'from' ->> 'key' as former, terms -> 'to' ->> 'key' as key from ${db.schema.sql}.actions
         where action = 'move' and coalesce(terms -> 'to' ->> 'tenant', terms -> 'from' ->> 'tenant', $2) = $2::text
      ), former (key) as (
        select former from moves where key = any($1::text[])
        union select moves.former from moves join former using (key)
      )
      select key from former`,
    values: [subject.keys ?? found, subject.tenant],
  };
  const [rows] = await db.transact([query]);
  return new ErasedNames(subject, [...found, ...rows.map(({ key }) => key)]);
}

export async function eraseFromPauses(db: LedgerDb, names: ErasedNames): Promise<void> {
  const s = db.schema.sql;
  const read: Query<{ reason: string }> = {
    text: `select reason from ${s}.pauses union select jsonb_array_elements(also) ->> 'reason' from ${s}.pauses`,
    values: [],
  };
  const [rows] = await db.transact([read]);
  const text = `
    update ${s}.pauses set reason = case reason when $1::text then $2::text else reason end, also = (
      select jsonb_agg(case each ->> 'reason' when $1 then each || jsonb_build_object('reason', $2) else each end)
      from jsonb_array_elements(also) each)
    where $1 <> $2`;
  for (const { reason } of rows) await db.transact([{ text, values: [reason, names.outOf(reason)] }]);
}

/** Actions are never pruned. One that was aimed at the subject also loses its reason, which was about the subject. */
export async function eraseFromActions(
  db: LedgerDb,
  names: ErasedNames,
  operationIds: ReadonlySet<string>,
): Promise<void> {
  const s = db.schema.sql;
  for (let after: string | undefined = '0'; after !== undefined; ) {
    const page: Query<{ id: string; reason: string; terms: string; operation_id: string }> = {
      text: `select a.id::text as id, reason, terms::text, operation_id::text from ${s}.actions a
             where a.id > $1 order by a.id limit ${PAGE}`,
      values: [after],
    };
    const [rows] = await db.transact([page]);
    const changed = rows.flatMap(({ id, reason: given, terms: stored, operation_id }) => {
      const kept = names.outOfTerms(JSON.parse(stored)) as object;
      // The terms have the name that the operation had then, which a move may have changed.
      const terms = JSON.stringify(operationIds.has(operation_id) ? withoutKey(kept) : kept);
      const isAimed = terms !== JSON.stringify(JSON.parse(stored));
      const reason = isAimed ? ERASED : names.outOf(given);
      return isAimed || reason !== given ? { id, reason, terms } : [];
    });
    const write: Query = {
      text: `update ${s}.actions a set reason = c.reason, terms = c.terms::json
             from unnest($1::bigint[], $2::text[], $3::text[]) as c (id, reason, terms) where a.id = c.id`,
      values: columns(
        changed,
        ({ id }) => id,
        ({ reason }) => reason,
        ({ terms }) => terms,
      ),
    };
    if (changed.length > 0) await db.transact([write]);
    after = rows[PAGE - 1]?.id;
  }
}
