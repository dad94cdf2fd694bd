import type { ConformanceCargo, ConformanceQueue, ConformanceSubject } from './subject.ts';
import { Trial } from './trial.ts';

/** Gives the reason why a check does not apply to a subject, or nothing if it does. */
export type Need = (subject: ConformanceSubject) => string | undefined;

export interface Check {
  readonly name: string;
  /** The check as it runs on this subject, or the reason why it does not apply. */
  plan(subject: ConformanceSubject): (() => Promise<void>) | string;
}

export function need(met: (subject: ConformanceSubject) => boolean, lack: string): Need {
  return (subject) => (met(subject) ? undefined : lack);
}

export const expiringLease = need(({ abilities }) => abilities.lease === 'message', 'leases do not expire one by one');
export const order = need(({ abilities }) => abilities.ordered, 'the broker keeps no order');
export const rejection = need(({ abilities }) => abilities.canReject, 'the broker cannot reject');
export const publisher = need(({ publishes }) => publishes, 'the adapter has no publisher');
export const canCarry = (cargo: ConformanceCargo): Need =>
  need(({ carries }) => carries.includes(cargo), `the broker does not carry ${cargo}`);

type Define<Queue extends ConformanceQueue> = (
  name: string,
  needs: readonly Need[],
  body: (trial: Trial<Queue>) => Promise<void>,
) => Check;

/** `maker` gives the subject's way to make one kind of queue, or the reason why it has none. */
function checksOn<Queue extends ConformanceQueue>(
  maker: (subject: ConformanceSubject) => (() => Promise<Queue>) | string,
): Define<Queue> {
  return (name, needs, body) => ({
    name,
    plan(subject): ReturnType<Check['plan']> {
      const lack = needs.map((each) => each(subject)).find(Boolean);
      const create = lack ?? maker(subject);
      if (typeof create === 'string') return create;
      return async (): Promise<void> => {
        const trial = new Trial(subject, await create());
        try {
          await body(trial);
        } catch (error) {
          // A failure to clean up must not hide the failure that caused it.
          await trial.end().catch(() => {});
          throw error;
        }
        await trial.end();
      };
    },
  });
}

export const check = checksOn((subject) => subject.createQueue.bind(subject));
export const linkCheck = checksOn((subject) => subject.createLinkedQueue?.bind(subject) ?? 'there is no link to fail');
export const restartCheck = checksOn(
  ({ restart }) => restart?.createQueue.bind(restart) ?? 'there is no broker to restart',
);
