import { type ErrorCode, hasCode, type MissingShard, messageOf, QuittanceError, shardsNamed } from '@quittance/core';
import type { Shard } from '../options.ts';

export interface Answer<Value> {
  readonly shard: Shard;
  readonly value: Value;
}

export interface Failure {
  readonly name: string;
  readonly error: unknown;
}

/** How one call has ended on each of some shards. */
export interface Outcomes<Value> {
  readonly answers: ReadonlyArray<Answer<Value>>;
  /** The shards that did not answer a probe, and so were not given the call. */
  readonly down: readonly Failure[];
  readonly failed: readonly Failure[];
}

const TROUBLE: readonly ErrorCode[] = [
  'LEDGER_UNAVAILABLE',
  'LEDGER_MISCONFIGURED',
  'SCHEMA_TOO_OLD',
  'SCHEMA_TOO_NEW',
  'TIMEOUT',
];

/** Whether the fault is the shard's. Any other error is an answer to the call, such as a refusal of its arguments. */
export function isTrouble({ error }: Failure): boolean {
  return TROUBLE.some((code) => hasCode(error, code));
}

export function missingOf(failures: readonly Failure[]): MissingShard[] {
  return failures.map(({ name, error }) => ({ shard: name, reason: `Shard ${name}: ${messageOf(error)}` }));
}

/** One error for several shards, with the code of the first. */
export function errorOf(failures: readonly Failure[], ...before: string[]): QuittanceError {
  const first = failures[0]?.error;
  const message = [...before, ...missingOf(failures).map(({ reason }) => reason)].join(' ');
  return new QuittanceError(first instanceof QuittanceError ? first.code : 'LEDGER_UNAVAILABLE', message);
}

/** The values of a change that every shard has made. Otherwise it throws an error that says where it was made. */
export function requireDone<Value>({ answers, down, failed }: Outcomes<Value>): Value[] {
  const [first] = failed;
  if (!first && down.length === 0) return answers.map(({ value }) => value);
  const isRefusal = failed.every((each) => !isTrouble(each) && messageOf(each.error) === messageOf(first?.error));
  if (first && isRefusal && answers.length + down.length === 0) throw first.error;

  const counted = answers.map(({ shard, value }) => {
    const done = typeof value === 'number' ? value : Reflect.get(Object(value), 'done');
    return done === undefined ? shard.name : `${shard.name} (${done} changed)`;
  });
  const refused = failed.filter((each) => !isTrouble(each));
  const said = (names: readonly string[], words: string): string[] =>
    names.length === 0 ? [] : [words.replace('…', shardsNamed(names))];
  const namesOf = (some: readonly Failure[]): string[] => some.map(({ name }) => name);
  throw errorOf(
    [...failed, ...down],
    ...said(counted, 'It was done on ….'),
    ...said(namesOf([...down, ...refused]), 'It was not done on ….'),
    ...said(namesOf(failed.filter(isTrouble)), 'It failed on …, where it may have been done in part.'),
    ...(refused.length > 0 ? [] : ['Run it again once that is mended.']),
  );
}

/** Makes a call on each shard, side by side, and waits for them all. */
export async function settle<Value>(
  targets: readonly Shard[],
  call: (shard: Shard) => Promise<Value>,
): Promise<Omit<Outcomes<Value>, 'down'>> {
  const ended = await Promise.all(
    targets.map((shard) =>
      call(shard).then(
        (value) => ({ shard, value }),
        (error: unknown) => ({ name: shard.name, error }),
      ),
    ),
  );
  return { answers: ended.filter((each) => 'value' in each), failed: ended.filter((each) => 'error' in each) };
}
