/** An answer is kept for ten times as long as it took, so that open pages cannot keep a large ledger busy. */
const KEPT_FOR = 10;

/** Remembers costly answers for a while. */
export class Recent {
  readonly #answers = new Map<string, { readonly answer: Promise<unknown>; until: number }>();

  get<Answer>(question: string, ask: () => Promise<Answer>): Promise<Answer> {
    const askedAt = performance.now();
    const known = this.#answers.get(question);
    if (known && askedAt < known.until) return known.answer as Promise<Answer>;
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

  forget(): void {
    this.#answers.clear();
  }
}
