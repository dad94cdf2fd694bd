import { startConsole } from '@quittance/console';
import { postgresLedger } from 'quittance/postgres';
import { ask } from '../trial/postgres.ts';
import { runTrial } from '../trial/trial.ts';
import { fill } from './large-ledger.ts';
import { flood, median, type Suite } from './suite.ts';

const OPERATIONS = 1_000_000;
const TRIES = 5;

/**
 * One in a thousand operations has failed and is in custody. All arrived in the last hour, which the chart must count.
 */
const FAILURES = `
  with failed as (update quittance.operations set state = 'terminal-failure' where id % 1000 = 0 returning id)
  insert into quittance.custody (operation_id, holds_followers, consumer, content_hash, cause, reason, envelope)
  select id, false, 'orders', sha256(id::text::bytea), 'terminal-failure', 'no stock', '' from failed`;

export const operating: Suite = (bench) =>
  bench.postgres.withDatabase(async (databaseUrl) => {
    await runTrial(bench, { contender: 'writes', load: flood(bench), databaseUrl });
    await fill(databaseUrl, OPERATIONS);
    await ask(databaseUrl, FAILURES);
    const ledger = postgresLedger({ connectionString: databaseUrl });
    const [{ key = '' } = {}] = await ledger.list({ limit: 1 });

    /** Each try has a console of its own, which remembers nothing. */
    const page = (path: string) => async (): Promise<void> => {
      const { url, loginUrl, close } = await startConsole({ ledger, by: 'bench' });
      const cookie = (await fetch(loginUrl, { redirect: 'manual' })).headers.get('set-cookie')?.split(';')[0] ?? '';
      const response = await fetch(url + path, { headers: { cookie } });
      if (!response.ok) throw new Error(await response.text());
      await response.text().finally(close);
    };
    const questions: Record<string, () => Promise<unknown>> = {
      status: () => ledger.status(),
      list: () => ledger.list(),
      'list, by a state that none has': () => ledger.list({ state: 'effect-indeterminate' }),
      'list, by the start of a key': () => ledger.list({ keyPrefix: key.slice(0, 4) }),
      'list waiting': () => ledger.custody({ needsPerson: true }),
      'console: overview': page(''),
      'console: needs a person': page('waiting'),
      'console: search': page(`operations?key=${key}`),
      'console: an operation': page(`operation?workflow=record-order&key=${key}`),
    };
    const lines = ['| | Median ms | Slowest ms |', '| --- | --: | --: |'];
    for (const [name, question] of Object.entries(questions)) {
      const times: number[] = [];
      while (times.length < TRIES) {
        const startedAt = performance.now();
        await question();
        times.push(Math.round(performance.now() - startedAt));
      }
      lines.push(`| ${name} | ${median(times)} | ${Math.max(...times)} |`);
    }
    await ledger.close();
    return { rows: [], notes: [lines.join('\n')] };
  });
