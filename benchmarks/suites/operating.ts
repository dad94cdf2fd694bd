import { hash } from 'node:crypto';
import { startConsole } from '@quittance/console';
import type { Ledger } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { ask } from '../trial/postgres.ts';
import { runTrial } from '../trial/trial.ts';
import { fill } from './large-ledger.ts';
import { type Bench, median, type Suite } from './suite.ts';

const SMALL = 50_000;
const TRIES = 15;
/** The copy that is looked for. It is among the oldest, so that on either ledger only an index can find it. */
const WANTED = 12_340;
const KEY = hash('md5', String(WANTED));

/** One in a thousand operations has failed and is in custody, and one in ten has made an outside call. */
const FAILED = { state: `case n % 1000 when 999 then 'terminal-failure' else model.state end` };
const EVIDENCE = `
  insert into quittance.custody (operation_id, holds_followers, consumer, content_hash, cause, reason, envelope)
  select id, false, 'orders', sha256(id::text::bytea), 'terminal-failure', 'no stock', ''
  from quittance.operations where state = 'terminal-failure';
  insert into quittance.calls (operation_id, fence, deadline, answered_at, provider_key, result, answered_by, effect_id)
  select id, 1, created_at, created_at, md5(key)::uuid, 'confirmed', 'attempt', 'ch_' || substr(message_id, 6)
  from quittance.operations where message_id like 'copy-%0';
  analyze quittance.custody, quittance.calls`;

const finds =
  (text: string) =>
  async (ledger: Ledger): Promise<void> => {
    const { operations, incomplete } = await ledger.search(text);
    if (operations[0]?.key !== KEY || incomplete) throw new Error(`The search for ${text} did not find its operation.`);
  };

/** Each try has a console of its own, which remembers nothing. Only the page is timed. */
const page =
  (path: string) =>
  async (ledger: Ledger, startClock: () => void): Promise<() => Promise<void>> => {
    const { url, loginUrl, close } = await startConsole({ ledger, by: 'bench' });
    const cookie = (await fetch(loginUrl, { redirect: 'manual' })).headers.get('set-cookie')?.split(';')[0] ?? '';
    startClock();
    const response = await fetch(url + path, { headers: { cookie } });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return close;
  };

/** It may resolve to what cleans up after it. */
type Question = (ledger: Ledger, startClock: () => void) => Promise<unknown>;

const QUESTIONS: Record<string, Question> = {
  status: (ledger) => ledger.status(),
  'console: overview': page(''),
  'search, by a key': finds(KEY),
  'search, by its start in another case': finds(KEY.slice(0, 10).toUpperCase()),
  'search, by its end': finds(KEY.slice(-7)),
  "search, by an effect's id": finds(`ch_${WANTED}`),
  'search, by a provider key': finds(hash('md5', KEY).replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')),
  'search, by a message id': finds(`copy-${WANTED}`),
  'search, for what is not there': (ledger) => ledger.search('no-such-order'),
  'console: search': page(`operations?key=${KEY}`),
  'console: an operation': page(`operation?workflow=record-order&key=${KEY}`),
  'console: needs a person': page('waiting'),
  list: (ledger) => ledger.list(),
  'list, by a state that none has': (ledger) => ledger.list({ state: 'effect-indeterminate' }),
  'list waiting': (ledger) => ledger.custody({ needsPerson: true }),
};

/** Asks a small ledger and a large one in turn. `LEDGER_OPERATIONS` gives the size of the large one. */
export const operating: Suite = (bench) => {
  const size = Number(process.env.LEDGER_OPERATIONS ?? (bench.quick ? 500_000 : 5_000_000));
  if (!Number.isInteger(size) || size < SMALL)
    throw new Error(`LEDGER_OPERATIONS must be a whole number from ${SMALL}.`);
  return withLedgerOf(bench, SMALL, (small) =>
    withLedgerOf(bench, size, async (large) => {
      const sizes = [SMALL, size].map((each) => `${each.toLocaleString('en-US')} operations, ms`);
      const lines = [`| | ${sizes.join(' | ')} | Ratio |`, '| --- | --: | --: | --: |'];
      for (const [name, question] of Object.entries(QUESTIONS)) {
        const tries: Array<[small: number, large: number]> = [];
        while (tries.length < TRIES) tries.push([await timed(question, small), await timed(question, large)]);
        const medians = [median(tries.map(([ms]) => ms)), median(tries.map(([, ms]) => ms))];
        const ratio = median(tries.map(([few, many]) => many / few));
        lines.push(`| ${name} | ${medians.map((ms) => ms.toFixed(0)).join(' | ')} | ${ratio.toFixed(2)} |`);
      }
      return { rows: [], notes: [lines.join('\n')] };
    }),
  );
};

async function timed(question: Question, ledger: Ledger): Promise<number> {
  let startedAt = performance.now();
  const cleanUp = await question(ledger, () => {
    startedAt = performance.now();
  });
  const ms = performance.now() - startedAt;
  if (typeof cleanUp === 'function') await cleanUp();
  return ms;
}

function withLedgerOf<Result>(bench: Bench, size: number, work: (ledger: Ledger) => Promise<Result>): Promise<Result> {
  return bench.postgres.withDatabase(async (databaseUrl) => {
    bench.say(`filling a ledger with ${size} operations`);
    await runTrial(bench, { contender: 'writes', load: { kind: 'one-by-one', warmMs: 50, ms: 200 }, databaseUrl });
    // It is only read from here on, which takes as long without a log.
    await ask(
      databaseUrl,
      `delete from quittance.operations where id > (select min(id) from quittance.operations);
       delete from quittance.workers;
       alter table quittance.operations set unlogged`,
    );
    await fill(databaseUrl, size - 1, FAILED);
    await ask(databaseUrl, EVIDENCE);
    const ledger = postgresLedger({ connectionString: databaseUrl });
    return work(ledger).finally(ledger.close);
  });
}
