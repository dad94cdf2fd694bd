export interface Violation {
  readonly promise:
    | 'no ack without evidence'
    | 'no doubled effect'
    | 'no fenced commit'
    | 'order per key'
    | 'somebody would retry every message'
    | 'evidence claims only what happened'
    | 'an ending is final'
    | 'only the guilty fail'
    | 'open work keeps its operation'
    | 'everything has a holder or is shown'
    | 'lost commits are reported'
    | 'everything finishes or waits for a person';
  readonly detail: string;
}

/** Keeps the first promise that a run breaks. */
export class Verdict {
  violation: Violation | undefined;

  require(holds: boolean, promise: Violation['promise'], detail: string): void {
    if (!holds) this.violation ??= { promise, detail };
  }
}
