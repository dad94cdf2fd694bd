import {
  checkCount,
  checkFlag,
  checkKeys,
  compareHits,
  invalidOption,
  MATCHES,
  MAX_IDENTITY_BYTES,
  type OperationRef,
  type SearchHit,
  type SearchOptions,
  type SearchResult,
} from '@quittance/core';
import { SCAN_DEADLINE_MS } from '../database/deadline.ts';
import { IN_INDEX_ORDER } from '../database/index-order.ts';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { isStorable } from '../database/schema.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { requireCurrentSchema } from '../migrations/version.ts';
import { folded, indexedTo, SEGMENT_IDS } from '../rules/search-terms.ts';
import { BOUNDED, type Bounds, EXACT } from './bounds.ts';
import { conditionsOf, summaryJson } from './list.ts';
import {
  casesOf,
  endingsOf,
  spelledStarts,
  startingWith,
  unindexed,
  withCall,
  withFurtherDelivery,
  withLastWord,
  withTerms,
} from './search-candidates.ts';
import { loneMessages, tracesOfKey } from './search-remains.ts';

const MOST_CHARACTERS = MAX_IDENTITY_BYTES.key;

type Found = Pick<SearchResult, 'more' | 'incomplete'> & { readonly hits: Array<SearchHit & { cursor: string }> };

export async function search(db: LedgerDb, given: string, options: SearchOptions = {}): Promise<SearchResult> {
  checkKeys('search', options, ['workflow', 'tenant', 'state', 'limit', 'thorough']);
  if (typeof given !== 'string' || given.trim() === '' || given.trim().length > MOST_CHARACTERS)
    throw invalidOption(`search: the text must have 1 to ${MOST_CHARACTERS} characters, as a key or an id has.`);
  const limit = checkCount('search: limit', options.limit ?? 50);
  const thorough = checkFlag('search: thorough', options.thorough ?? false);
  const s = db.schema.sql;
  const operations = operationsQuery(s, given, { ...options, limit, thorough });
  await requireCurrentSchema(db);
  if (!isStorable(given)) return { operations: [], messages: [], traces: [], more: false, incomplete: false };

  const [, [row], messages, traces] = await db.transact(
    [IN_INDEX_ORDER, operations, loneMessages(s, given.trim(), limit), tracesOfKey(s, given.trim(), options)],
    { deadlineMs: SCAN_DEADLINE_MS },
  );
  const { hits, more, incomplete } = revive<Found>(row?.found ?? {});
  return {
    operations: hits.map(({ cursor: _cursor, ...hit }) => hit).sort(compareHits),
    messages: messages.map(({ entry }) => revive(entry)),
    traces: traces.map(({ trace }) => revive(trace)),
    more,
    incomplete,
  };
}

export async function withEffect(db: LedgerDb, effectId: string): Promise<OperationRef[]> {
  if (!isStorable(effectId)) return [];
  const s = db.schema.sql;
  const query: Query<{ operation: Stored<OperationRef> }> = {
    text: `select json_build_object('workflow', workflow, 'key', key, 'tenant', nullif(tenant, '')) as operation
           from ${s}.operations
           where id = any(array(select id from (${withCall(s, ['effect_id', 'pending_id'], '$1::text')}) calls limit 10))`,
    values: [effectId.trim()],
  };
  const [, rows] = await db.transact([IN_INDEX_ORDER, query]);
  return rows.map(({ operation }) => revive(operation));
}

/** Spaces around the text do not count, though a key that really has them is the best match. */
function operationsQuery(
  s: string,
  given: string,
  { limit, thorough, ...filter }: SearchOptions & { readonly limit: number },
): Query<{ found: Stored<Found> }> {
  const { read, judged }: Bounds = thorough ? EXACT : BOUNDED;
  const most = Math.max(judged, limit + 1);
  const where = conditionsOf(s, 'search', filter);
  const trimmed = given.trim();
  const characters = [...trimmed].map(casesOf);
  const endings = endingsOf(trimmed);
  const letters = characters.flatMap((cases) => cases.slice(1).map((other) => [other, cases[0]]));
  const text = where.value(trimmed);
  const exactly = where.value(given);
  const cases = where.value(
    characters.map((each) => each.join('')),
    'text[]',
  );
  const terms = where.value(endings, 'text[]');

  // Only the text's own letters need one case, so this needs no locale.
  const [from, to] = [0, 1].map((side) => where.value(letters.map((pair) => pair[side]).join('')));
  const isText = (part: string): string => `translate(${part}, ${from}, ${to}) = translate(${text}, ${from}, ${to})`;
  const [starts, ends] = ['left', 'right'].map((side) => isText(`${side}(o.key, ${characters.length})`));
  const has = (column: string): string => `${folded(`o.${column}`)} = ${folded(text)}`;

  // An end that is too short for a term is only found by reading, so that covers the newest segment too.
  const isShort = endings.length === 0;
  const after = thorough ? '0' : isShort ? `${indexedTo(s)} - ${SEGMENT_IDS}` : indexedTo(s);
  const recent = unindexed(s, read, after);
  const unread = isShort ? `(select min(id) from ${s}.operations) <= ${after}` : 'false';

  const whole = `(select start from spelled where length = ${characters.length}) whole`;
  const sources: Array<[name: string, ids: string]> = [
    [
      `'key'`,
      `select id from (select * from ${s}.operations
                               where key = any(array(select start from ${whole}) || ${exactly}) offset 0) o where ${where.sql}`,
    ],
    [`'start'`, `select id from ${whole}, lateral (${startingWith(s, 'whole.start')} limit ${most}) keys`],
    [`'word'`, withLastWord(s, text)],
    [`'stored id'`, withTerms(s, `array[${text}]`)],
    [`'stored end'`, withTerms(s, terms)],
    [`'id'`, `select id from recent where is_id`],
    [`'end'`, `select id from recent order by length(key), id desc`],
    [`'delivery'`, withFurtherDelivery(s, text)],
    ['name', withCall(s, ['effect_id', 'pending_id', 'provider_key'], text)],
  ];
  const isCommit = `(select terms ->> 'kind' from ${s}.contracts where hash = o.contract) = 'transactional'`;
  const conditions: Record<SearchHit['matched'], string> = {
    key: `o.key in (${text}, ${exactly})`,
    'key-in-another-case': isText('o.key'),
    'effect-id': `names && '{effect_id, pending_id}' or ${has('effect_id')} and ${isCommit} is not true`,
    'provider-key': `'provider_key' = any(names)`,
    'message-id': `'delivery' = any(names) or ${has('message_id')}`,
    'key-part': `${starts} or ${ends}`,
    commit: has('effect_id'),
  };
  return {
    text: `
      with recursive ${spelledStarts(s, cases)}, recent as materialized (
        select id, key, ${has('message_id')} or ${has('effect_id')} as is_id
        from (${recent.newest} union all ${recent.listed}) o
        where ${has('message_id')} or ${has('effect_id')} or ${ends}
      ), candidates as materialized (
        ${sources.map(([name, ids]) => `(select id, ${name}::text as name from (${ids}) source limit ${most})`).join(' union all ')}
      ), best as materialized (
        select * from (
          select o.id, o.key, case ${MATCHES.map((name, rank) => `when ${conditions[name]} then ${rank}`).join(' ')} end as rank
          from (select id, array_agg(name) as names from candidates group by id) c,
            lateral (select * from ${s}.operations where id = c.id offset 0) o
          where ${where.sql}) ranked
        where rank is not null
        order by rank, case rank when ${MATCHES.indexOf('key-part')} then length(key) end, id desc limit ${limit + 1}
      )
      select json_build_object(
        'hits', array(
          select ${summaryJson(s)}::jsonb || jsonb_build_object('matched', ('{${MATCHES.join()}}'::text[])[rank + 1])
          from (select * from best limit ${limit}) best, lateral (select * from ${s}.operations where id = best.id offset 0) o),
        'more', (select count(*) > ${limit} from best),
        'incomplete', ${recent.isCut} or coalesce(${unread}, false)
          or (select count(*) <= ${limit} from best) and exists (select from candidates group by name having count(*) >= ${most})
      ) as found`,
    values: where.values,
  };
}
