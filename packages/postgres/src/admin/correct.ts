import {
  type Correcting,
  type Correction,
  type CustodyCause,
  type CustodyRef,
  digestOf,
  type Edit,
  type Intervention,
  invalidOption,
  MOST_EDIT_BYTES,
  QuittanceError,
} from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { contentHash, toStored } from '../database/stored-message.ts';
import { epochMs } from '../database/time.ts';
import { refuseOlderWorkers } from '../migrations/version.ts';
import { HAS_RECEIPT, neededByEffect } from '../rules/binding.ts';
import { awaitsReplacement, firstThatHolds, hasPendingDraft, whyIrreplaceable } from '../rules/drafts.ts';
import { recordLetters } from './actions.ts';
import { withOperation } from './custody-rows.ts';
import { checkIntervention } from './intervention.ts';
import { readMessage } from './message.ts';
import { checkId } from './paging.ts';

// What is checked here only spares a person the wait. `custody/apply-draft.ts` decides, under the operation's lock.

const EDITABLE: readonly CustodyCause[] = [
  'malformed',
  'oversized',
  'invalid',
  'no-key',
  'unsupported-version',
  'unrouted',
  'codec-unavailable',
  'conflict',
  'terminal-failure',
];

/** SQL for whether an edit of row `c` would take the place of its operation `o`. */
const EDIT_REPLACES = `(o.id is not null and (c.cause = 'terminal-failure' or c.cause <> 'conflict' and not ${HAS_RECEIPT}))`;

export function correcting(db: LedgerDb): Correcting {
  return {
    correctionOf: (row) => correctionOf(db, row),
    draftOf: (row) => readMessage(db, row, 'draft_'),
    edit: (row, decision) => edit(db, row, decision),
    replace: (row, intervention) => replace(db, row, intervention),
  };
}

function whyNoDraft(s: string): string {
  return firstThatHolds(
    [
      `${hasPendingDraft('c')} or ${awaitsReplacement(s, 'c.operation_id')}`,
      'A correction is already waiting for a worker.',
    ],
    ['c.due_at is not null', 'It waits for a worker, and only a dead letter can be corrected.'],
    [neededByEffect(s), 'An outside effect of it exists or may exist, and must be resolved first.'],
    [`c.separate_in <> '{}'`, 'It was run separately, under a key that is made from its body.'],
  );
}

function whyNotEditable(s: string): string {
  const otherCause = `c.cause not in (${EDITABLE.map((cause) => `'${cause}'`).join(', ')})`;
  return `coalesce(${whyNoDraft(s)}, ${firstThatHolds([otherCause, 'It is not held for anything in its body.'])},
                   case when ${EDIT_REPLACES} then ${whyIrreplaceable(s)} end)`;
}

function whyNotReplacing(s: string): string {
  const noConflict = firstThatHolds([`c.cause <> 'conflict' or o.id is null`, 'It conflicts with no operation.']);
  return `coalesce(${noConflict}, ${whyNoDraft(s)}, ${whyIrreplaceable(s)})`;
}

/** A query for the `Draft` of row `c`. That of a conflict may be on the row of the failure that it is to replace. */
function latestDraft(s: string): string {
  return `
    select json_build_object(
      'by', draft -> 'by', 'reason', draft -> 'reason', 'from', draft -> 'from', 'at', ${epochMs('draft_at')},
      'refusal', case when not ${hasPendingDraft('x')}
                 then coalesce(draft ->> 'refusal', 'Something else was done with the message first.') end)
    from (select * from ${s}.custody where id = c.id
          union all select * from ${s}.custody where operation_id = c.operation_id and draft ->> 'from' = c.id::text) x
    where draft is not null order by draft_at desc limit 1`;
}

async function correctionOf(db: LedgerDb, { custodyId }: CustodyRef): Promise<Correction | undefined> {
  const s = db.schema.sql;
  const query: Query<{ correction: Stored<Correction> }> = {
    text: `
      select json_build_object(
        'version', encode(c.content_hash, 'hex'), 'notEditable', ${whyNotEditable(s)}, 'notReplacing', ${whyNotReplacing(s)},
        'draft', (${latestDraft(s)})) as correction
      from ${s}.custody c ${withOperation(s)} where c.id = $1`,
    values: [checkId('custodyId', custodyId)],
  };
  const [[row]] = await db.transact([query]);
  return row && revive(row.correction);
}

async function edit(db: LedgerDb, row: CustodyRef, { body, basedOn, ...intervention }: Edit): Promise<void> {
  if (body.length > MOST_EDIT_BYTES) {
    throw invalidOption(`edit: body is ${body.length} bytes long, above the limit of ${MOST_EDIT_BYTES}.`);
  }
  const s = db.schema.sql;
  const seen = await correctionOf(db, row);
  const message = await readMessage(db, row);
  if (!seen || !message) throw notInCustody('edited', row);
  const version = basedOn ?? seen.version;
  const edited = { ...message, body };
  const stored = await toStored(db.bodies, edited);
  const stale = firstThatHolds(
    [`encode(c.content_hash, 'hex') <> $5`, 'The message has been changed since you read it.'],
    [String(message.body !== null && Buffer.compare(message.body, body) === 0), 'The body is as it was.'],
  );
  await addDraft(db, 'edit', row, intervention, {
    columns: `
      coalesce(${whyNotEditable(s)}, ${stale}) as refusal, c.id as host, ${EDIT_REPLACES} as replaces, $6::bytea as hash,
      $7::bytea as new_envelope, $8::bytea as new_body, $9::boolean as new_encrypted, $10::text as digest`,
    values: [version, contentHash(edited), stored.envelope, stored.body, db.bodies.encrypted, digestOf(body)],
  });
}

/** The draft goes on the failure's own row where there is one, since later messages of its key may wait behind that. */
function replace(db: LedgerDb, conflict: CustodyRef, intervention: Intervention): Promise<CustodyRef> {
  const s = db.schema.sql;
  const failed = `
    select min(x.id) from (select * from ${s}.custody where operation_id = c.operation_id offset 0) x
    where x.cause = 'terminal-failure' and x.due_at is null and x.consumer = c.consumer
      and x.ordering_hash is not distinct from c.ordering_hash`;
  return addDraft(db, 'replace', conflict, intervention, {
    columns: `
      ${whyNotReplacing(s)} as refusal, coalesce((${failed}), c.id) as host, true as replaces, c.content_hash as hash,
      c.envelope as new_envelope, c.body as new_body, c.encrypted as new_encrypted, null::text as digest`,
    values: [],
  });
}

/** SQL for a draft, from the row `c` that a person has named and its operation `o`. Its values start at `$5`. */
interface Drafting {
  readonly columns: string;
  readonly values: readonly unknown[];
}

async function addDraft(
  db: LedgerDb,
  action: 'edit' | 'replace',
  row: CustodyRef,
  { by, reason }: Intervention,
  { columns, values }: Drafting,
): Promise<CustodyRef> {
  const s = db.schema.sql;
  const done = action === 'edit' ? 'edited' : 'replaced';
  checkIntervention(action, { by, reason });
  const id = checkId(`${action}: custodyId`, row.custodyId);
  // They would take the row without its draft, and give it back to a person.
  await refuseOlderWorkers(db, `Nothing was ${done}`);
  const lock = `
    select from ${s}.custody
    where id = any($1::bigint || array(
      select id from ${s}.custody where operation_id = (select operation_id from ${s}.custody where id = $1)))
    order by id for no key update`;
  const terms = `(select jsonb_build_object('before', encode(content_hash, 'hex'), 'after', encode(hash, 'hex'), 'digest', digest)
                  from named, ${s}.custody held where held.id = (select host from named))`;
  const write: Query<{ refusal: string | null; host: string }> = {
    text: `
      with named as materialized (
        select c.id, c.operation_id, c.consumer, c.message_id, c.cause, ${columns}
        from ${s}.custody c ${withOperation(s)} where c.id = $4
      ), letter as (select * from named where refusal is null), ${recordLetters(s, action, terms)}, drafted as (
        update ${s}.custody c
        set draft = jsonb_build_object('by', $1::text, 'reason', $2::text, 'replaces', replaces,
                                       'from', nullif(letter.id, host)::text, 'messageId', letter.message_id,
                                       'action', (select id from own_action)),
            draft_hash = hash, draft_envelope = new_envelope, draft_body = new_body, draft_encrypted = new_encrypted,
            draft_at = statement_timestamp(), cause_since = statement_timestamp(), due_at = statement_timestamp(),
            claim_token = null, claimed_until = null
        from letter where c.id = (select host from letter)
      )
      select refusal, host::text from named`,
    values: [by, reason, null, id, ...values],
  };
  const [, [found]] = await db.transact([{ text: lock, values: [id] }, write]);
  if (!found) throw notInCustody(done, row);
  if (found.refusal) throw new QuittanceError('NOT_CORRECTABLE', `Nothing was ${done}. ${found.refusal}`);
  return { custodyId: found.host };
}

function notInCustody(done: string, { custodyId }: CustodyRef): QuittanceError {
  return new QuittanceError('NOT_FOUND', `Nothing was ${done}: message ${custodyId} is not in custody.`);
}
