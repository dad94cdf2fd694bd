/** Runs the work on one subject one piece at a time, in the order asked. After a failure it runs no more of it. */
export class Turns {
  readonly #latest = new Map<object, Promise<void>>();

  take(subject: object, work: () => Promise<void>): Promise<void> {
    const turn = (this.#latest.get(subject) ?? Promise.resolve()).then(work);
    this.#latest.set(subject, turn);
    return turn;
  }
}
