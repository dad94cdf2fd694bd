import type { BulkPlan } from '@quittance/core';
import { changed } from './address.ts';
import { filterIn } from './custody-filter.ts';
import { Refusal } from './refusal.ts';
import { interventionIn, type Visit } from './visit.ts';

/** What the console can do to many messages, by the `do` of an address. */
export const PLANS = {
  redrive: {
    plan: { action: 'redrive' },
    verb: 'Redrive',
    done: 'redriven',
    warning:
      'Each goes back to its consumer, with a fresh set of attempts. An unknown outcome is only reconciled again.',
  },
  separately: {
    plan: { action: 'redrive', separately: true },
    verb: 'Run separately',
    done: 'redriven to run separately',
    warning: 'Each runs as an operation of its own, beside the first of its key. Both will have their effect.',
  },
  discard: {
    plan: { action: 'discard' },
    verb: 'Discard',
    done: 'discarded',
    warning: 'They are deleted for good.',
  },
} as const satisfies Record<string, { plan: BulkPlan; verb: string; done: string; warning: string }>;

export function planIn({ asked }: Visit): (typeof PLANS)[keyof typeof PLANS] {
  const name = asked('do') ?? '';
  if (Object.hasOwn(PLANS, name)) return PLANS[name as keyof typeof PLANS];
  throw new Refusal(404, 'There is no such action.');
}

/**
 * It waits for the first batch, so that a refusal comes back to the form. The rest goes on without the page, which
 * reads from the ledger how far it has come, and whether it has stopped.
 */
export async function startBulk(visit: Visit, form: URLSearchParams): Promise<string> {
  const { action, ...plan } = planIn(visit).plan;
  const decision = { ...plan, ...interventionIn(form), preview: visit.asked('preview') ?? '' };
  const filter = filterIn(visit);
  await new Promise((resolve, reject) => {
    visit.ledger[`${action}All`](filter, { ...decision, onProgress: resolve })
      .then(resolve, reject)
      .finally(() => visit.recent.forget());
  });
  return changed(visit.address);
}
