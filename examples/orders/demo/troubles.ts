import type { Mishap } from './flaky-provider.ts';

export const MOST_TOTAL = 100_000;

/** An order that is made to need one kind of decision. */
export interface Trouble {
  readonly id: string;
  /** What a person can do about it. */
  readonly decision: string;
  /** One message is sent with each. Default: one ordinary total. */
  readonly totals?: readonly number[];
  /** What befalls it, once. */
  readonly at?: Mishap | 'no-stock' | 'put-off' | 'refused-receipt';
}

export const GROUP: readonly Trouble[] = Array.from({ length: 12 }, (_, index) => ({
  id: `try-group-${index + 1}`,
  decision: 'Redrive all twelve at once, from their group under Failures',
  at: 'no-stock',
}));

export const TROUBLES: readonly Trouble[] = [
  { id: 'try-happened', decision: 'Resolve it as happened', at: 'lost-reply' },
  { id: 'try-not-happened', decision: 'Resolve it as not happened', at: 'lost-request' },
  { id: 'try-new-key', decision: 'Resolve it as not happened, under a new key', at: 'replayed-error' },
  { id: 'try-abandon', decision: 'Give it up, and then discard its message', at: 'lost-request' },
  { id: 'try-redrive', decision: 'Redrive it: the card was declined once', at: 'decline' },
  { id: 'try-discard', decision: 'Discard it', totals: [MOST_TOTAL * 10] },
  { id: 'try-edit', decision: 'Open its message, and edit the total', totals: [MOST_TOTAL * 10] },
  { id: 'try-replace', decision: 'Let the corrected message replace the failure', totals: [MOST_TOTAL * 10, 100] },
  { id: 'try-separately', decision: 'Run its second payload separately, once for each step', totals: [100, 200] },
  { id: 'try-gap', decision: 'Its record was erased, and it came again. Under Needs a person, answer "Done already"' },
  { id: 'try-run-now', decision: 'It is put off for an hour. Run it now', at: 'put-off' },
  { id: 'try-outbox', decision: 'Its receipt is blocked. Under Needs a person, send it again', at: 'refused-receipt' },
  { id: 'try-dismiss', decision: 'A webhook named another charge. Dismiss the contradiction' },
];
