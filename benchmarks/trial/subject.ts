import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { News, Plan, Scenario } from '../plan.ts';

const OUT_DIR = join(import.meta.dirname, '../dist');
const LONGEST_MS = 900_000;

/** Bundles the subject as the package is bundled, so that no loader is measured with it. */
export async function buildSubject(): Promise<void> {
  const { build } = await import('tsdown');
  await build({
    config: false,
    cwd: join(import.meta.dirname, '../..'),
    entry: { contender: 'benchmarks/subject/main.ts', scenario: 'benchmarks/scenario/main.ts' },
    outDir: OUT_DIR,
    dts: false,
    deps: { onlyBundle: [], neverBundle: [/^@dbos-inc\//, 'pg-transactional-outbox', 'sqs-consumer'] },
    checks: { pluginTimings: false },
    logLevel: 'warn',
  });
}

/** The process of one contender or scenario. */
export class Subject {
  readonly ended: Promise<unknown>;
  readonly #child: ChildProcess;
  readonly #heard = new Map<string, News>();

  readonly #name: string;

  /** With `profiles`, it leaves a CPU profile in that folder. */
  constructor(plan: Plan | Scenario, profiles: string | undefined) {
    const isContender = 'contender' in plan;
    this.#name = isContender ? plan.contender : `${plan.form} ${plan.name}`;
    this.#child = fork(join(OUT_DIR, isContender ? 'contender.mjs' : 'scenario.mjs'), [JSON.stringify(plan)], {
      execArgv: profiles
        ? ['--cpu-prof', `--cpu-prof-dir=${profiles}`, `--cpu-prof-name=${this.#name}.cpuprofile`]
        : [],
      env: { ...process.env, ...(isContender && plan.source?.env), QUITTANCE_LOG_LEVEL: 'warn' },
      stdio: ['ignore', 2, 2, 'ipc'],
      timeout: LONGEST_MS,
    });
    this.#child.on('message', (news: News) => this.#heard.set(news.kind, news));
    this.ended = once(this.#child, 'exit');
  }

  async says<Kind extends News['kind']>(kind: Kind): Promise<News & { kind: Kind }> {
    while (!this.#heard.has(kind)) {
      const alive = await Promise.race([once(this.#child, 'message').then(() => true), this.ended.then(() => false)]);
      if (!alive) throw new Error(`The process of ${this.#name} ended before it was ${kind}.`);
    }
    return this.#heard.get(kind) as News & { kind: Kind };
  }

  start(): void {
    this.#child.send('start');
  }

  async end(): Promise<void> {
    if (this.#child.connected) this.#child.disconnect();
    await this.ended;
  }
}
