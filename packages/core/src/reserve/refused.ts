import type { CustodyTerms } from '../ports/ledger/custody.ts';
import { REFUSED_REASON } from '../ports/ledger/overview.ts';

/** For a message that needs a statement which the database refuses. The wait leaves a person time to mend that. */
export const REFUSED_TERMS: CustodyTerms = {
  cause: 'retry',
  reason: REFUSED_REASON,
  dueInMs: 60_000,
  holdsFollowers: true,
};
