import { type Ledger, QuittanceError } from 'quittance';
import type { Chance } from '../packages/testing/src/simulation/chance.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Facts } from './facts.ts';
import type { Fleet } from './fleet.ts';
import type { Provider } from './provider.ts';

export const SIGNED = { by: 'the simulator', reason: 'It knows what happened.' };

const REFUSALS = ['NOT_INDETERMINATE', 'NOT_FOUND', 'COMPENSATED'];

/**
 * What a person works with. They learn of open work only from the ledger's public calls. From the facts they take what
 * the provider and the service's own tables would tell them.
 */
export interface PersonParts {
  readonly ledger: Ledger;
  readonly clock: VirtualClock;
  readonly chance: Chance;
  readonly facts: Facts;
  readonly provider: Provider;
  readonly fleet: Fleet;
  note(line: string): void;
}

/** The ledger may refuse what no longer applies, or names what it has never seen. Any other error is a fault. */
export async function unlessRefused<Result>(action: Promise<Result>): Promise<Result | undefined> {
  try {
    return await action;
  } catch (error) {
    if (error instanceof QuittanceError && REFUSALS.includes(error.code)) return undefined;
    throw error;
  }
}
