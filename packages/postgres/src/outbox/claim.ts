import { type ClaimedEntry, messageOf, type OutboxClaim, type OutboxStore } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { fromStored, type MessageRow } from '../database/stored-message.ts';
import { fromNow } from '../database/time.ts';
import { BY_INDEX, headOf, lockDestination, unpublished } from '../rules/outbox-order.ts';

type Limits = Parameters<OutboxStore['claim']>[1];

interface ClaimRecord extends MessageRow {
  readonly id: string;
  readonly line: string;
  readonly failures: number;
}

/** Unlike `clock_timestamp()`, it can bound an index scan. It is read after the wait for the destination's lock. */
const NOW = 'statement_timestamp()';

export async function due(db: LedgerDb, destinations: readonly string[]): Promise<string[]> {
  const s = db.schema.sql;
  const query: Query<{ name: string }> = {
    text: `
      select name from unnest($1::text[]) name
       where (select due_at from ${s}.outbox
               where destination = name and due_at is not null order by due_at limit 1) <= ${NOW}
          or name in (select destination from ${s}.outbox_claims where expires_at <= ${NOW})`,
    values: [destinations],
  };
  const [, rows] = await db.transact([BY_INDEX, query]);
  return rows.map(({ name }) => name);
}

export async function claim(db: LedgerDb, held: OutboxClaim, limits: Limits): ReturnType<OutboxStore['claim']> {
  const s = db.schema.sql;
  const [, , rows, [rest]] = await db.transact([
    lockDestination(db.schema, held.destination),
    endExpired(s, held.destination),
    take(s, held, limits),
    anyDue(s, held.destination),
  ]);
  return { entries: await Promise.all(rows.map((row) => read(db, row))), more: rest !== undefined };
}

export async function renew(db: LedgerDb, { token }: OutboxClaim, leaseMs: number): Promise<boolean> {
  const update: Query = {
    text: `update ${db.schema.sql}.outbox_claims set expires_at = ${fromNow('$2')} where token = $1 returning token`,
    values: [token, leaseMs],
  };
  const [rows] = await db.transact([update], { pool: 'renewals' });
  return rows.length > 0;
}

/** Nobody knows how far a silent relay got, so each of its sends counts as unknown. */
function endExpired(s: string, destination: string): Query {
  return {
    text: `
      with expired as (
        delete from ${s}.outbox_claims where destination = $1 and expires_at <= ${NOW} returning entries
      )
      update ${s}.outbox
         set unknown_sends = unknown_sends + 1, due_at = added_at, reason = 'Its relay did not report on the send.'
       where id = any (array(select unnest(entries) from expired))`,
    values: [destination],
  };
}

/**
 * Of the due entries, those at the head of their key are taken, each with a run of its followers unless it has been
 * failing. The other due entries are set aside until their key moves, so no later claim has to step over them.
 */
function take(s: string, { destination, token }: OutboxClaim, limits: Limits): Query<ClaimRecord> {
  const bytes = (entry: string): string => `octet_length(${entry}.envelope) + coalesce(octet_length(${entry}.body), 0)`;
  return {
    text: `
      with due as materialized (
        select e.id, e.position, e.ordering_hash, e.failures, ${bytes('e')} as bytes,
               e.ordering_hash is null or e.id = ${headOf(s, 'e.ordering_hash')} as leads
          from ${s}.outbox e
         where e.destination = $1 and e.due_at <= ${NOW}
         order by e.due_at, e.position limit $3::integer
      ), runs as (
        select id, position, bytes, 0 as step from due where leads
        union all
        select follower.id, follower.position, follower.bytes, follower.step from due head, lateral (
          select f.id, f.position, ${bytes('f')} as bytes, row_number() over so_far as step,
                 bool_and(f.added_at <= clock_timestamp()) over so_far as all_due
            from ${s}.outbox f
           where f.ordering_hash = head.ordering_hash and f.position > head.position and ${unpublished('f')}
          window so_far as (order by f.position rows unbounded preceding)
           order by f.position
           limit least($4::integer, $3::integer / (select greatest(count(*), 1) from due where leads)) - 1
        ) follower
         where head.leads and head.failures = 0 and follower.all_due
      ), chosen as (
        select id from (
          select id, row_number() over fairly = 1 or sum(bytes) over fairly <= $5::float8 as fits
            from runs window fairly as (order by step, position)
        ) sized where fits
      ), set_aside as (
        update ${s}.outbox set due_at = null
         where id = any (array(select id from due where not leads except select id from chosen))
      ), claim as (
        insert into ${s}.outbox_claims (token, destination, entries, expires_at)
        select $2::uuid, $1, array_agg(id), ${fromNow('$6')} from chosen having count(*) > 0
      ), claimed as (
        update ${s}.outbox set due_at = null, sends = sends + 1 where id = any (array(select id from chosen))
        returning id, position, ordering_hash, failures, encrypted, envelope, body
      )
      select id::text as id, coalesce(encode(ordering_hash, 'hex'), id::text) as line, failures, encrypted,
             encode(envelope, 'base64') as envelope, encode(body, 'base64') as body
        from claimed order by position`,
    values: [destination, token, limits.entries, limits.perKey, limits.bytes, limits.leaseMs],
  };
}

function anyDue(s: string, destination: string): Query {
  return {
    text: `select 1 as found from ${s}.outbox where destination = $1 and due_at <= ${NOW} order by due_at limit 1`,
    values: [destination],
  };
}

async function read({ bodies }: LedgerDb, row: ClaimRecord): Promise<ClaimedEntry> {
  const { id, line, failures } = row;
  try {
    return { id, line, failures, message: await fromStored(bodies, row) };
  } catch (error) {
    // A parser's error quotes the text that it was given.
    const cause = error instanceof SyntaxError ? 'encryption.decrypt did not return what was stored' : messageOf(error);
    return { id, line, failures, unreadable: `The stored message cannot be read: ${cause}` };
  }
}
