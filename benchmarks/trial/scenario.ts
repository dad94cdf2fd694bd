import type { Scenario } from '../plan.ts';
import { Subject } from './subject.ts';
import { expectNoDeadlock, type Figures, figuresOf, type Rig } from './trial.ts';

/** Runs the steps on one new database, each in a process of its own. All but the last must end by themselves. */
export function runScenario(
  { postgres, profiles }: Rig,
  steps: ReadonlyArray<Omit<Scenario, 'databaseUrl'>>,
): Promise<{ figures: Figures; note: string | undefined }> {
  return postgres.withDatabase(async (databaseUrl) => {
    const begin = async (step: Omit<Scenario, 'databaseUrl'>): Promise<Subject> => {
      const subject = new Subject({ ...step, databaseUrl }, profiles);
      await subject.says('ready');
      subject.start();
      return subject;
    };
    for (const step of steps.slice(0, -1)) await (await begin(step)).ended;
    const subject = await begin(steps.at(-1) as Scenario);
    try {
      const before = await subject.says('opened').then(() => postgres.usage());
      const after = await subject.says('closed').then(() => postgres.usage());
      const { reading } = await subject.says('done');
      await expectNoDeadlock(databaseUrl);
      return { figures: figuresOf([reading], before, after), note: reading.note };
    } finally {
      await subject.end();
    }
  });
}
