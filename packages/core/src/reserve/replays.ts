import type { Logger } from '../ports/logger.ts';

/** A broker that only accepts acks repeats a message now and then, with nobody having asked for that. */
const ORDINARY_REPEATS = 100;

/** Warns once for each workflow when its messages are being replayed, since whoever did that may expect them to run. */
export class Replays {
  readonly #log: Logger;
  readonly #counts = new Map<string, number>();

  constructor(log: Logger) {
    this.#log = log;
  }

  note(workflow: string, ack: 'confirmed' | 'accepted'): void {
    const before = this.#counts.get(workflow) ?? 0;
    const count = before + (ack === 'confirmed' ? ORDINARY_REPEATS : 1);
    this.#counts.set(workflow, count);
    if (before >= ORDINARY_REPEATS || count < ORDINARY_REPEATS) return;
    this.#log.warn(
      { workflow },
      'messages are coming again after their acks, and do not run again; to rebuild a projection, use quittance rebuild',
    );
  }
}
