/** An answer is kept for ten times as long as it took, so that open pages cannot keep a large ledger busy. */
const KEPT_FOR = 10;

/** Remembers costly answers for a while. */
export class Recent {
  readonly #answers = new Map<string, { readonly answer: Promise<unknown>; until: number }>();
  #latestDecision: string | undefined;

  get<Answer>(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    const askedAt = performance.now();
    for (const [old, { until }] of this.#answers) if (until <= askedAt) this.#answers.delete(old);
    const known = this.#answers.get(question);
    if (known) return known.answer as Promise<Answer>;
    const entry = { answer: ask(), until: Number.POSITIVE_INFINITY };
    this.#answers.set(question, entry);
    entry.answer.then(
      () => {
        entry.until = askedAt + KEPT_FOR * (performance.now() - askedAt);
      },
      () => {
        entry.until = 0;
      },
    );
    return entry.answer;
  }

  /** Forgets everything once the ledger has a new decision, so that no page contradicts its own banner. */
  keepUnless(latestDecision: string | undefined): void {
    if (latestDecision !== this.#latestDecision) this.forget();
    this.#latestDecision = latestDecision;
  }

  forget(): void {
    this.#answers.clear();
  }
}
