import { formatDuration, type Runtime } from '@quittance/core';
import type { CallName } from '../crash/call-name.ts';
import type { ProcessEvent } from '../harness/watched-process.ts';

const DONE: Readonly<Partial<Record<CallName, string>>> = {
  'ledger.reserve': 'takes the operation over',
  'ledger.release': 'ends its attempt without a commit',
  'ledger.exhaust': 'finds that no attempt is left',
  'tx.query': 'sends a statement through tx',
  'tx.write': 'sends the statements that writes returned',
  'tx.complete': 'gives a call its result',
  'tx.commit': 'commits',
  'calls.recordResult': "records the provider's answer",
  'source.settle': 'settles the message with the broker',
  'custody.store': 'stores the message in custody',
  'custody.remove': 'removes the message from custody',
  'publisher.publish': 'publishes from the outbox',
};
const RECEIVED: Readonly<Partial<Record<CallName, string>>> = {
  'source.receive': 'receives the message',
  'custody.claim': 'takes the message from custody',
};
const REFUSED: Readonly<Partial<Record<CallName, string>>> = {
  'tx.query': 'sends a statement through tx, which fails',
  'tx.commit': 'tries to commit, and is refused',
};
const FINISHED = ['effect-confirmed', 'ack-pending', 'acknowledged'];

/** What a worker did, as the rest of a sentence about it. Absent for bookkeeping that explains nothing. */
function wordsFor(event: ProcessEvent): string | undefined {
  switch (event.kind) {
    case 'asked':
      return undefined;
    case 'invoked':
      return `calls your ${event.name} (${event.workflow})`;
    case 'refused':
      return REFUSED[event.call];
    case 'done':
      if (event.call === 'calls.recordIntent')
        return event.result === 'recorded'
          ? 'records its intent to call the provider'
          : 'is refused the right to call the provider';
      return Array.isArray(event.result) && event.result.length === 0
        ? undefined
        : (DONE[event.call] ?? RECEIVED[event.call]);
    case 'admitted': {
      const { identity, request } = event.admission;
      const { snapshot } = event.admitted;
      if (snapshot?.owner === request.owner) return `reserves ${identity.workflow} for the key ${identity.key}`;
      return snapshot && FINISHED.includes(snapshot.state) ? `finds that ${identity.workflow} is done` : undefined;
    }
  }
}

/** One sequence in plain words. */
export class Story {
  readonly #clock: Runtime;
  readonly #steps: Array<{ readonly sentence: string; readonly laterMs: number; times: number }> = [];
  #toldAt = 0;

  constructor(clock: Runtime) {
    this.#clock = clock;
  }

  get steps(): string[] {
    return this.#steps.map(({ sentence, laterMs, times }) => {
      const text = `${laterMs > 0 ? `${roughly(laterMs)} later, ` : ''}${sentence}${times > 1 ? ` (${times} times)` : ''}.`;
      return text.replace(/^(?!count)./, (first) => first.toUpperCase());
    });
  }

  tell(sentence: string): void {
    const laterMs = this.#clock.now() - this.#toldAt;
    const last = this.#steps.at(-1);
    this.#toldAt += laterMs;
    if (last?.sentence === sentence && laterMs === 0) last.times++;
    else this.#steps.push({ sentence, laterMs, times: 1 });
  }

  tellEvent(worker: string, event: ProcessEvent): void {
    const words = wordsFor(event);
    if (words) this.tell(`worker ${worker} ${words}`);
  }
}

function roughly(ms: number): string {
  const unitMs = [3_600_000, 60_000, 1_000].find((unit) => ms >= 2 * unit) ?? 1;
  return formatDuration(Math.round(ms / unitMs) * unitMs);
}
