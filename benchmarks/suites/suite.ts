import type { ContenderName, Load } from '../plan.ts';
import { type Figures, type Rig, runTrial, type Trial } from '../trial/trial.ts';

export interface Bench extends Rig {
  readonly rounds: number;
  /** Whether a scenario is cut to a small size. */
  readonly quick: boolean;
  /** The length of a timed trial. */
  readonly span: { readonly warmMs: number; readonly ms: number };
  /** The rows to measure. Absent, all of them. */
  readonly only: readonly string[] | undefined;
  say(line: string): void;
}

/** The medians of one contender's rounds. */
export interface Row extends Figures {
  readonly name: string;
  /**
   * Its rate, or the figure that is compared, over that of the table's first row in the same round: the median, the
   * least and the most.
   */
  readonly ratio: number;
  readonly ratioRange: readonly [number, number];
}

export interface Table {
  readonly rows: readonly Row[];
  readonly notes?: readonly string[];
}

export type Suite = (bench: Bench) => Promise<Table>;

/** How to measure each row once. */
export type Entries = Record<string, () => Promise<Figures>>;

/** Runs every entry in turn, round after round, so that a slow spell of the machine falls on all alike. */
export async function compare(
  bench: Bench,
  entries: Entries,
  { rounds = bench.rounds, by = 'perSecond' }: { rounds?: number; by?: keyof Figures } = {},
): Promise<Row[]> {
  const chosen = Object.entries(entries).filter(([name]) => bench.only?.includes(name) ?? true);
  const results = chosen.map((): Figures[] => []);
  for (let round = 1; round <= rounds; round++) {
    for (const [index, [name, measure]] of chosen.entries()) {
      const figures = await measure();
      results[index]?.push(figures);
      bench.say(`round ${round} of ${rounds}, ${name}: ${Math.round(figures.perSecond)}/s`);
    }
  }
  return chosen.map(([name], index) => summarize(name, results[index] ?? [], results[0] ?? [], by));
}

function summarize(name: string, rounds: readonly Figures[], baseline: readonly Figures[], by: keyof Figures): Row {
  const fields = Object.keys(rounds[0] ?? {}) as Array<keyof Figures>;
  const medians = Object.fromEntries(fields.map((field) => [field, median(rounds.map((round) => round[field]))]));
  const ratios = rounds.map((figures, round) => figures[by] / (baseline[round]?.[by] ?? Number.NaN));
  const ratioRange = [Math.min(...ratios), Math.max(...ratios)] as const;
  return { name, ...(medians as unknown as Figures), ratio: median(ratios), ratioRange };
}

export function entriesOf(
  names: readonly ContenderName[],
  measure: (name: ContenderName) => Promise<Figures>,
): Entries {
  return Object.fromEntries(names.map((name) => [name, (): Promise<Figures> => measure(name)]));
}

export function flood({ span }: Bench): Load {
  return { kind: 'flood', ...span };
}

/** A trial on a database of its own. */
export function freshTrial(rig: Rig, trial: Omit<Trial, 'databaseUrl'>): Promise<Figures> {
  return rig.postgres.withDatabase((databaseUrl) => runTrial(rig, { ...trial, databaseUrl }));
}

export function median(numbers: readonly number[]): number {
  const sorted = numbers.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}
