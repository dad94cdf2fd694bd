/** Wakes those who wait for something to change. They look again for themselves. */
export class Notifier {
  #next: Promise<void> | undefined;
  #wake: (() => void) | undefined;

  next(): Promise<void> {
    this.#next ??= new Promise((resolve) => {
      this.#wake = resolve;
    });
    return this.#next;
  }

  notify(): void {
    this.#wake?.();
    this.#next = this.#wake = undefined;
  }
}
