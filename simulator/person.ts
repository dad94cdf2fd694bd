import { type CustodyEntry, QuittanceError } from 'quittance';
import { actCarelessly } from './careless.ts';
import { type PersonParts, SIGNED } from './person-parts.ts';
import { abandon, answerGap, dismiss, giveUp, moveConsumer, moveOrder, redrive, resolve } from './remedies.ts';
import { isHopeless } from './scenario.ts';

/** For how long the ledger takes a killed worker to be alive. */
const LISTED_MS = 20_000;

/** An operator who tells the truth, but may act at the worst moment. They do one thing at a time. */
export class Person {
  /** How many tasks are under way or waiting. */
  busy = 0;
  readonly #parts: PersonParts;
  /** The rows that they have given back to the present release, although it did not serve them. */
  readonly #retried = new Set<string>();
  #deploys = 0;
  #tasks: Promise<void> = Promise.resolve();

  constructor(parts: PersonParts) {
    this.#parts = parts;
  }

  /** Acts once on all that the ledger shows. Where the workers are idle and nothing else helps, they deploy. */
  makeRound({ mayDeploy }: { readonly mayDeploy: boolean }): void {
    this.#take(async () => {
      const { ledger, fleet, facts, note } = this.#parts;
      const { needsPerson } = await ledger.status();
      if (needsPerson.length === 0) return;
      let acted = false;
      for (const entry of await ledger.custody({ needsPerson: true })) acted = (await this.#actOn(entry)) || acted;
      for (const incident of await ledger.incidents()) {
        await dismiss(incident, this.#parts);
        acted = true;
      }
      const other = facts.scenario.releases.find((release) => release !== fleet.release);
      if (acted || !mayDeploy || !other) return;
      note('a person deploys the other release');
      this.#retried.clear();
      this.#deploys++;
      fleet.deploy(other, { gapMs: 0, kills: false });
    });
  }

  /** A restore can bring back a pause that was over. */
  endPauses(): void {
    this.#take(async () => {
      const { ledger } = this.#parts;
      for (const { kind, name } of (await ledger.status()).pauses)
        await ledger.resume(kind === 'consumer' ? { consumer: name } : { workflow: name }, SIGNED);
    });
  }

  actCarelessly(): void {
    this.#take(() => actCarelessly(this.#parts));
  }

  #take(task: () => Promise<void>): void {
    this.busy++;
    this.#tasks = this.#tasks.then(task).then(() => void this.busy--);
  }

  /** Resolves to false if there is nothing more that they can try under the present release. */
  async #actOn(entry: CustodyEntry): Promise<boolean> {
    const parts = this.#parts;
    const { release } = parts.fleet;
    const { order } = parts.facts.message(entry.messageId);
    const { cause, operation, consumer, custodyId, reason } = entry;
    const unserved = cause === 'unrouted' || cause === 'unknown-fingerprint-version' || entry.attention !== undefined;
    const row = parts.facts.tables.custody.get(Number(custodyId));
    // A redrive would only undo their own giving up.
    const isStuck = unserved || reason.startsWith('A person abandoned');
    const isTorn = isStuck && this.#deploys >= 2 && row && parts.facts.tables.operationsOf(row).length > 1;
    if (isTorn) await giveUp(entry, parts);
    else if (consumer !== release.consumer || (unserved && order)) {
      if (!this.#isFirstTry(entry)) return false;
      if (consumer !== release.consumer) await moveConsumer(consumer, release.consumer, parts);
      else if (order) await moveOrder(order.id, release, false, parts);
      if (consumer === release.consumer && cause !== 'retention-gap') await redrive(entry, parts);
    } else if (cause === 'indeterminate' && operation) {
      // Each further call would kill a worker, or fail as the last one did.
      const isFutile =
        order?.behaviour === 'always-kills' || (order?.behaviour === 'pends-then-fails' && parts.chance.happens(0.6));
      await (isFutile ? abandon : resolve)(operation, parts);
    } else if (cause === 'retention-gap' && order) {
      if (reason.includes('No redrive runs it') && !this.#isFirstTry(entry)) return false;
      return this.#unlessTooOld(answerGap(entry, order, parts));
    } else if (!order || isHopeless(order) || cause === 'conflict') await giveUp(entry, parts);
    else await redrive(entry, parts);
    return true;
  }

  #isFirstTry({ custodyId, consumer, cause }: CustodyEntry): boolean {
    const attempt = `${custodyId} ${consumer} ${cause}`;
    const isFirst = !this.#retried.has(attempt);
    this.#retried.add(attempt);
    return isFirst;
  }

  /** Where the ledger wants the workers upgraded first, they must be deployed, or else the killed ones waited out. */
  async #unlessTooOld(action: Promise<unknown>): Promise<boolean> {
    const { fleet, clock } = this.#parts;
    try {
      await action;
    } catch (error) {
      if (!(error instanceof QuittanceError && error.code === 'WORKER_STATE')) throw error;
      if (fleet.release.lastVersion) return false;
      await clock.sleep(LISTED_MS);
    }
    return true;
  }
}
