import type { NewEntry, Transaction } from '@quittance/core';
import { isFinalized } from '../database/finalized.ts';
import type { LedgerDb } from '../database/ledger-db.ts';
import { seal } from '../database/stored-message.ts';
import { serialPart } from '../rules/operation-id.ts';
import { hashOf, lockOf } from '../rules/outbox-order.ts';

/**
 * The position is drawn under a lock on the key that lasts until the commit, so a key's positions rise in commit order
 * and a relay never sees one before those below it. A locked row would do the same, but would fail a REPEATABLE READ
 * transaction that had to wait for it. An entry counts as added at its `deliverAt`, which is when it is due each time
 * it comes to the head of its key.
 */
export async function add({ schema, bodies }: LedgerDb, tx: Transaction, entry: NewEntry): Promise<void> {
  // A statement all the same, since its handler has used the outbox.
  if (entry.isRebuilt) return void (await tx.query('select'));
  const { id, operationId = null, destination, headers, orderingKey, body, deliverAt } = entry;
  // The last release's relay would send it early, behind an earlier entry of its key.
  const allowed =
    deliverAt && orderingKey !== undefined ? isFinalized(schema, 'deliverAt with an orderingKey') : 'true';
  const key = orderingKey === undefined ? null : hashOf(schema, destination, orderingKey);
  const stored = await Promise.all([
    bodies.toStored(seal({ body, headers, orderingKey })),
    body && bodies.toStored(body),
  ]);
  await tx.query(
    `with locked as materialized (select pg_advisory_xact_lock($1::bigint))
     insert into ${schema.sql}.outbox (id, operation_id, destination, ordering_hash, encrypted, envelope, body, added_at, due_at)
     select $2::uuid, $3::bigint, $4::text, $5::bytea, $6::boolean, $7::bytea, $8::bytea, at, at
     from (select greatest(clock_timestamp(), $9::timestamptz) as at from locked) due where ${allowed}`,
    [
      key && lockOf(key),
      id,
      operationId && serialPart(operationId),
      destination,
      key,
      bodies.encrypted,
      ...stored,
      deliverAt?.toISOString() ?? null,
    ],
  );
}
