import type { Form, Scenario } from '../plan.ts';
import { runScenario } from '../trial/scenario.ts';
import type { Figures } from '../trial/trial.ts';
import { type Bench, compare, type Entries, type Row, type Suite, type Table } from './suite.ts';

type Step = Omit<Scenario, 'databaseUrl'>;

/** Each group's rows are compared with its first. A row is measured in the last of its steps. */
async function table(bench: Bench, groups: Array<Record<string, Step[]>>, by?: keyof Figures): Promise<Table> {
  const rows: Row[] = [];
  const notes: string[] = [];
  for (const group of groups) {
    const entries: Entries = {};
    for (const [name, steps] of Object.entries(group)) {
      entries[name] = async (): Promise<Figures> => {
        const { figures, note } = await runScenario(bench, steps);
        if (note) notes.push(`${name}: ${note}.`);
        return figures;
      };
    }
    rows.push(...(await compare(bench, entries, by && { by })));
  }
  return { rows, notes };
}

/** For each form, these scenarios against handling the same messages. */
function againstHandling(bench: Bench, names: Array<Scenario['name']>): Promise<Table> {
  const size = bench.quick ? 1_000 : 20_000;
  const groupOf = (form: Form): Record<string, Step[]> =>
    Object.fromEntries(['handled' as const, ...names].map((name) => [`${form} ${name}`, [{ name, form, size }]]));
  return table(bench, [groupOf('run'), groupOf('writes')]);
}

export const deadLetters: Suite = (bench) => againstHandling(bench, ['dead-lettered', 'redriven']);

export const handoff: Suite = (bench) => againstHandling(bench, ['handed off']);

export const followers: Suite = (bench) => {
  const row = (size: number): [string, Step[]] => [`${size} followers`, [{ name: 'followers', form: 'run', size }]];
  return table(bench, [Object.fromEntries([300, bench.quick ? 1_000 : 30_000].map(row))]);
};

export const idleConsumers: Suite = (bench) => {
  const ms = bench.quick ? bench.span.ms : 20_000;
  const steps = (size: number): Step[] => [{ name: 'idle consumers', form: 'run', size, ms }];
  return table(bench, [{ '1 consumer': steps(1), '50 consumers': steps(50) }], 'workerCorePercent');
};

export const crash: Suite = (bench) => {
  const size = bench.quick ? 20 : 100;
  const groupOf = (form: Form): Record<string, Step[]> => ({
    [`${form} new`]: [{ name: 'slow', form, size }],
    [`${form} after a kill`]: [
      { name: 'killed', form, size },
      { name: 'slow', form, size },
    ],
  });
  return table(bench, [groupOf('run'), groupOf('writes'), groupOf('external')]);
};

export const largeBodies: Suite = (bench) => {
  const steps = (size: number): Step[] => [{ name: 'large bodies', form: 'writes', size }];
  return table(bench, [{ 'small only': steps(0), 'then 1 MB': steps(bench.quick ? 100 : 600) }], 'peakRssMb');
};
