import { ENDING_LENGTHS, folded, idsWithTerm, indexedTo, messageOf, termOf } from '../rules/search-terms.ts';

// The ways in which a search comes to operations that may match. Each is a query for their `id`, under `IN_INDEX_ORDER`.

/** Each letter beyond ASCII doubles the spellings that have a term of their own. */
const MOST_SPELLINGS = 16;
/** The newest keys show how the ledger's keys begin. */
const SAMPLED_KEYS = 200;

/** A character in each of its cases, in an order that is the same for all of them. */
export function casesOf(character: string): string[] {
  const cases = [character, character.toLowerCase(), character.toUpperCase()];
  return [...new Set(cases.filter((each) => [...each].length === 1))].sort();
}

/** The spellings of the longest end of a text that is a term. There are none for a text that is too short. */
export function endingsOf(text: string): string[] {
  const characters = [...text].map((character) => (character < '\x80' ? [character] : casesOf(character)));
  const ends = ENDING_LENGTHS.filter((length) => length <= characters.length).map((length) =>
    characters.slice(-length),
  );
  const end =
    ends.find((each) => each.reduce((count, cases) => count * cases.length, 1) <= MOST_SPELLINGS) ?? ends.at(-1);
  return end?.reduce((starts, cases) => starts.flatMap((start) => cases.map((next) => start + next))) ?? [];
}

/**
 * The CTE `spelled`, whose longest rows are the ways in which keys spell a text as their `start`. It follows the index of
 * keys one character at a time, and tries each of `cases`, an array of each character's.
 */
export function spelledStarts(s: string, cases: string): string {
  return `spelled (start, length) as (
    select '' collate "C", 0
    union all
    select start || next, length + 1 from spelled, regexp_split_to_table((${cases})[length + 1], '') next
    where (select starts_with(key, start || next) from ${s}.operations where key >= start || next order by key limit 1))`;
}

/** The operations whose keys start with `start`, in the order of keys. */
export function startingWith(s: string, start: string): string {
  return `select id from ${s}.operations where key >= ${start} and key < ${start} || chr(1114111) order by key`;
}

/** The operations whose keys begin as the newest do, and have `text` as their last word, as `order-51` has `51`. */
export function withLastWord(s: string, text: string): string {
  return `
    select o.id
    from (select distinct regexp_replace(key, '[0-9A-Za-z]+$', '') as stem
          from (select key from ${s}.operations order by id desc limit ${SAMPLED_KEYS}) newest) stems,
      lateral (select id from ${s}.operations where key = stem || ${text} offset 0) o`;
}

/** The operations that were stored under the term of one of the array `texts`. */
export function withTerms(s: string, texts: string): string {
  return `select id from (select distinct ${termOf('text')} as term from unnest(${texts}) text) asked,
            lateral (${idsWithTerm(s, 'asked.term')}) stored`;
}

/** The operations with a call that has `text` in one of these columns, each with the `name` of that column. */
export function withCall(s: string, columns: readonly string[], text: string): string {
  return columns
    .map(
      (column) => `(select operation_id as id, '${column}' as name from ${s}.calls
                    where ${column} is not null and ${isSame(column, text)} order by operation_id desc)`,
    )
    .join(' union all ');
}

/** The operations with a delivery, other than a first one that was simply acknowledged, that is known by `text`. */
export function withFurtherDelivery(s: string, text: string): string {
  return `select operation_id as id from ${s}.further_deliveries where ${isSame(messageOf('message_id', 'id'), text)}`;
}

/** SQL for whether a value is `text` in any case, by an index on its term. */
export function isSame(value: string, text: string): string {
  return `${termOf(value)} = ${termOf(text)} and ${folded(value)} = ${folded(text)}`;
}

/** Queries for the operations whose terms may not be stored. */
interface Unindexed {
  readonly newest: string;
  /** Older ones that are listed as unfinished, whose key or effect may have changed since their segment was written. */
  readonly listed: string;
  /** SQL for whether there may be more. */
  readonly isCut: string;
}

/** Each query reads at most `most` rows. `after` is SQL for the id past which every operation is wanted. */
export function unindexed(s: string, most: number, after = indexedTo(s)): Unindexed {
  const floor = `greatest(${after}, (select max(id) - ${most} from ${s}.operations))`;
  const listed = `select operation_id from ${s}.unfinished where operation_id <= ${floor} order by operation_id desc`;
  return {
    newest: `select * from ${s}.operations where id > ${floor}`,
    listed: `select * from ${s}.operations where id = any(array(${listed} limit ${most}))`,
    isCut: `(coalesce((select id from ${s}.operations where id > ${after} order by id limit 1) <= ${floor}, false)
             or (${listed} offset ${most - 1} limit 1) is not null)`,
  };
}
