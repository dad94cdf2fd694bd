import type { Handover } from '@quittance/core';
import { columns } from '../database/columns.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { contentHash, formerHash, type StoredMessage } from '../database/stored-message.ts';

/**
 * Gives a row of the last release the hash and the headers of its message as it is read today. A row that a worker has
 * is left alone, and the message then gets a second row: that worker may be about to decide on it without those headers.
 */
export function updateFormerRows(
  db: LedgerDb,
  handovers: readonly Handover[],
  stored: readonly StoredMessage[],
): Query {
  const s = db.schema.sql;
  const text = `
    with given as (
      select distinct on (consumer, content_hash) *
        from unnest($1::text[], $2::bytea[], $3::bytea[], $4::bytea[]) as h (consumer, content_hash, former_hash, envelope)
    ), found as (
      select distinct on (former.id) former.id, given.content_hash, given.envelope
        from given, lateral (
          select id from ${s}.custody c
           where c.consumer = given.consumer and c.content_hash = given.former_hash and c.encrypted = $5
             and (c.claimed_until is null or c.claimed_until <= clock_timestamp())
             for update skip locked) former
       where not exists (select from ${s}.custody c
                          where c.consumer = given.consumer and c.content_hash = given.content_hash offset 0)
    )
    update ${s}.custody c set content_hash = found.content_hash, envelope = found.envelope
      from found where c.id = found.id and c.id = any(array(select id from found))`;
  const values = [
    ...columns(
      handovers,
      ({ consumer }) => consumer,
      ({ message }) => contentHash(message),
      ({ message }) => formerHash(message),
    ),
    ...columns(stored, ({ envelope }) => envelope),
    db.bodies.encrypted,
  ];
  return { text, values };
}
