import { invalidOption } from '@quittance/core';
import { closing } from './checks/closing.ts';
import { leases } from './checks/leases.ts';
import { ordering } from './checks/ordering.ts';
import { outages } from './checks/outages.ts';
import { publishing } from './checks/publishing.ts';
import { receiving } from './checks/receiving.ts';
import { settling } from './checks/settling.ts';
import type { ConformanceSubject } from './subject.ts';

/** One duty of an adapter. It runs on a queue of its own, so checks can run side by side. */
export interface ConformanceCheck {
  readonly name: string;
  /** Rejects, as a rule with an `AssertionError`, if the adapter fails it. */
  run(): Promise<void>;
}

/** The checks for one subject. */
export interface ConformanceSuite {
  readonly checks: readonly ConformanceCheck[];
  /** The checks that a declared ability or quirk rules out. */
  readonly leftOut: ReadonlyArray<{ readonly name: string; readonly reason: string }>;
}

// Those that wait out a deadline come first, so that the rest can run beside them.
const CHECKS = [...outages, ...leases, ...receiving, ...settling, ...ordering, ...closing, ...publishing];

/** The checks that an adapter must pass, for any test runner. Nothing connects until one is run. */
export function conformanceSuite(subject: ConformanceSubject): ConformanceSuite {
  const quirks = new Map(Object.entries(subject.quirks ?? {}));
  for (const [name, reason] of quirks) {
    if (reason && CHECKS.some((check) => check.name === name)) continue;
    throw invalidOption(`quirks["${name}"] must be the whole name of a check, with a reason.`);
  }
  const plans = CHECKS.map(({ name, plan }) => ({ name, plan: quirks.get(name) ?? plan(subject) }));
  return {
    checks: plans.flatMap(({ name, plan }) => (typeof plan === 'string' ? [] : { name, run: plan })),
    leftOut: plans.flatMap(({ name, plan }) => (typeof plan === 'string' ? { name, reason: plan } : [])),
  };
}
