import {
  type ActionRecord,
  type Decided,
  type DecisionSubject,
  decidedBefore,
  isRepeatOf,
  type Ledger,
  lastDecision,
} from '@quittance/core';

/** Why a request about one thing changed nothing. */
export interface Earlier {
  readonly sentence: string;
  /** For `--json`: the decision that came first, and whether the request only repeated it. */
  readonly json: { readonly alreadyDone: boolean; readonly decided: ActionRecord };
}

export async function earlierDecision(
  ledger: Ledger,
  about: DecisionSubject,
  asked: Decided,
): Promise<Earlier | undefined> {
  const decided = await lastDecision(ledger, about);
  return (
    decided && { sentence: decidedBefore(decided, asked), json: { alreadyDone: isRepeatOf(decided, asked), decided } }
  );
}
