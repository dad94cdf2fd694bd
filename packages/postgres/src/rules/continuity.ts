import { randomUUID } from 'node:crypto';
import type { Identity } from '@quittance/core';
import { columns, IDENTITY } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { perSchema } from '../database/schema.ts';
import { epochMicros } from '../database/time.ts';
import { serialOf } from './operation-id.ts';
import { gapOf } from './tombstones.ts';

type Sign = 'witness' | 'restored' | 'promoted';

/** What a check has found, and how many losses this process had recorded when it was made. */
interface CheckRow {
  readonly sign: Sign | null;
  readonly recorded: number;
}

/** A commit that this process has seen: an operation's creation, or with an owner, the intent to make a call. */
interface Seen {
  readonly operationId: string;
  readonly identity: Identity;
  /** Not the fence, under which another worker may call again once the ledger has gone back. */
  readonly owner?: string;
  /** Without it, any watermark would pass for a trace of its pruning. */
  readonly occurredAt: Date | undefined;
}

const REASONS: Readonly<Record<Sign, string>> = {
  witness:
    'The ledger has lost commits: a worker no longer finds what it had committed, as after a restore or a failover.',
  restored: 'The ledger may have lost commits: it has been restored or copied from another database.',
  promoted:
    'The ledger may have lost commits: it is on a new timeline, after a failover or a recovery to a point in time.',
};

const DATABASE = '(select oid from pg_database where datname = current_database())';
const SYNCHRONOUS = `(current_setting('synchronous_standby_names') <> '' and current_setting('synchronous_commit') <> 'local')`;

const quickCheck = perSchema((s) => `select ${witnessSign(s)} as sign, $9::int as recorded`);
const thoroughCheck = perSchema((s) => `select ${anySign(s)} as sign, $9::int as recorded`);

/**
 * Notices that the ledger has gone back in time. The `lineage` row shows a restore or a failover to anyone. A copy of the
 * disk looks like the original, so each process also remembers its latest commits, and looks for them before it goes on.
 */
export class Continuity {
  readonly #db: LedgerDb;
  readonly #id = randomUUID();

  /** In microseconds, by the ledger's clock. */
  #heartbeat: string | null = null;
  #created: Seen | undefined;
  #called: Seen | undefined;
  #recorded = 0;

  constructor(db: LedgerDb) {
    this.#db = db;
  }

  saw(commit: Seen): void {
    if (commit.owner === undefined) this.#created = commit;
    else this.#called = commit;
  }

  /** A query to run with a write. Give its rows to `lostCommits`. Only `thorough` also looks at the lineage. */
  check({ thorough }: { readonly thorough: boolean }): Query<CheckRow> {
    const text = (thorough ? thoroughCheck : quickCheck)(this.#db.schema.sql);
    return { text, values: [...this.#values(), this.#recorded] };
  }

  /** Records what a check has found, and says whether it found anything. */
  async lostCommits([row]: readonly CheckRow[]): Promise<boolean> {
    if (!row?.sign) return false;
    // Checks run side by side. This one looked for commits whose loss another has since put on record.
    if (row.recorded < this.#recorded) return true;
    const s = this.#db.schema.sql;
    const lock: Query = { text: 'select pg_advisory_xact_lock(hashtextextended($1, 0))', values: [`${s} lineage`] };
    const values = [this.#id, this.#heartbeat];
    const record: Query = { text: recordLoss(s), values: [...values, row.sign === 'witness', JSON.stringify(REASONS)] };
    const beat: Query<{ micros: string }> = { text: heartbeat(s, 'true'), values: [this.#id] };
    const [, , , [beaten]] = await this.#db.transact([
      lock,
      record,
      { text: writeLineage(s, 'true'), values: [] },
      beat,
    ]);
    this.#forget();
    this.#recorded++;
    this.#heartbeat = beaten?.micros ?? null;
    return true;
  }

  /** For a command that must not act on a ledger that has gone back, though no worker has looked at it since. */
  async notice(): Promise<void> {
    const [found] = await this.#db.transact([this.check({ thorough: true })]);
    await this.lostCommits(found);
  }

  /** A new worker remembers nothing, so that a user's tests can empty the ledger between two. */
  async restart(): Promise<void> {
    this.#forget();
    const text = `delete from ${this.#db.schema.sql}.witnesses where seen_at < now() - interval '30 days'`;
    await this.#db.transact([{ text, values: [] }]);
  }

  async beat(): Promise<void> {
    const s = this.#db.schema.sql;
    const beat: Query<{ micros: string }> = { text: heartbeat(s, `${anySign(s)} is null`), values: this.#values() };
    const lineage: Query = { text: writeLineage(s, `${lineageSign(s)} is null`), values: [] };
    const [found, [beaten]] = await this.#db.transact([this.check({ thorough: true }), beat, lineage]);
    if (!(await this.lostCommits(found)) && beaten) this.#heartbeat = beaten.micros;
  }

  #forget(): void {
    this.#heartbeat = null;
    this.#created = this.#called = undefined;
  }

  #values(): unknown[] {
    const seen = [this.#created, this.#called].filter((commit) => commit !== undefined);
    return [
      this.#id,
      this.#heartbeat,
      ...columns(
        seen,
        ({ operationId }) => operationId,
        ...IDENTITY,
        ({ owner }) => owner,
        ({ occurredAt }) => occurredAt?.toJSON(),
      ),
    ];
  }
}

/** An operation that has left a trace of pruning is not lost. */
function witnessSign(s: string): string {
  return `
    case when $2::bigint is not null
              and not exists (select from ${s}.witnesses where id = $1::uuid and ${epochMicros('seen_at')} >= $2)
           or exists (
             select from unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::uuid[], $8::timestamptz[])
                      as seen (id, workflow, key, tenant, owner, occurred_at),
                    lateral (select ${serialOf(s, 'seen.id')} as id offset 0) kept
             where case when kept.id is null then ${gapOf(s, 'seen')} is null
                        else seen.owner is not null and not exists (
                          select from ${s}.calls k where k.operation_id = kept.id and k.owner = seen.owner offset 0) end)
         then 'witness' end`;
}

function lineageSign(s: string): string {
  return `(select case when l.database <> ${DATABASE} or l.xmin::text <> l.written_by then 'restored'
                       when ${s}.timeline() > l.timeline then 'promoted' end from ${s}.lineage l)`;
}

function anySign(s: string): string {
  return `coalesce(${witnessSign(s)}, ${lineageSign(s)})`;
}

/**
 * A new timeline is no loss if the standby was synchronous, and a worker that ran through the change has all its
 * commits. Every worker that was running finds the same loss, so they widen one record. The span begins at the last
 * heartbeat that survived.
 */
function recordLoss(s: string): string {
  return `
    with found as (
      select case when $3::boolean then 'witness'
                  when lineage.sign = 'promoted' and $2::bigint is not null and (select synchronous from ${s}.lineage) then null
                  else lineage.sign end as sign,
             coalesce((select max(seen_at) from ${s}.witnesses where $2 is null or ${epochMicros('seen_at')} <= $2),
                      (select min(applied_at) from ${s}.migrations)) as since, $1::uuid
      from (select ${lineageSign(s)} as sign) lineage
    ), widened as (
      update ${s}.losses l set since = least(l.since, found.since), until = clock_timestamp(), nothing_lost = false,
                               reason = $4::text::json ->> found.sign
      from found where found.sign is not null and ${epochMicros('l.until')} > $2 and l.dismissed_at is null and l.tenant is null
      returning l.id
    )
    insert into ${s}.losses (since, until, reason)
    select since, clock_timestamp(), $4::text::json ->> sign from found
    where sign is not null and not exists (select from widened)`;
}

function writeLineage(s: string, condition: string): string {
  return `
    with present as (select ${DATABASE} as database, ${s}.timeline() as timeline, ${SYNCHRONOUS} as synchronous)
    insert into ${s}.lineage (database, timeline, synchronous, written_by)
    select *, pg_current_xact_id()::xid::text from present p
    where ${condition} and not exists (
      select from ${s}.lineage l
      where (l.database, l.timeline, l.synchronous, l.written_by)
            is not distinct from (p.database, p.timeline, p.synchronous, l.xmin::text))
    on conflict (single) do update
    set database = excluded.database, timeline = excluded.timeline, synchronous = excluded.synchronous,
        written_by = excluded.written_by`;
}

function heartbeat(s: string, condition: string): string {
  return `
    insert into ${s}.witnesses as w (id, seen_at) select $1::uuid, clock_timestamp() where ${condition}
    on conflict (id) do update set seen_at = greatest(w.seen_at, excluded.seen_at)
    returning ${epochMicros('w.seen_at')}::text as micros`;
}
