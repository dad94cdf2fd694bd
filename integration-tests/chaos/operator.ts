import { setTimeout as sleep } from 'node:timers/promises';
import type { MoveName, OperationRef } from '@quittance/core';
import { type CustodyEntry, QuittanceError } from 'quittance';
import { capOf, type Order, workflows } from './protocol.ts';
import type { Rig } from './rig.ts';

const lookEveryMs = 2_000;
const againMs = 1_000;
/** Several restarts of Postgres can follow each other. */
const outageLimitMs = 300_000;
const mostHurried = 50;
const signed = { by: 'soak', reason: 'A step of the soak.' };

export type Action = 'redrive' | 'discard' | 'resolve' | 'move' | 'pause';

/**
 * Does what the runbook says for the orders that are meant to need a person, and for calls in doubt. Any other message
 * that waits for one is left where it is, and fails the run.
 */
export class Operator {
  /** How many messages, operations or pauses each action has changed. */
  readonly actions: Record<Action, number> = { redrive: 0, discard: 0, resolve: 0, move: 0, pause: 0 };
  readonly #rig: Rig;
  readonly #orderOf: (id: string) => Order | undefined;
  readonly #signal: AbortSignal;
  #dismissed = false;

  constructor(rig: Rig, orderOf: (id: string) => Order | undefined, signal: AbortSignal) {
    this.#rig = rig;
    this.#orderOf = orderOf;
    this.#signal = signal;
  }

  /** Attends to custody until `dismiss`. */
  async attend(): Promise<void> {
    const { ledger } = this.#rig;
    while (!this.#dismissed) {
      for (const cause of ['terminal-failure', 'indeterminate'] as const) {
        for (const entry of await this.#persist(() => ledger.custody({ cause, limit: 1_000 }))) {
          if (entry.dueAt === undefined) await this.#persist(() => this.#decide(entry));
        }
      }
      await sleep(lookEveryMs, undefined, { signal: this.#signal });
    }
  }

  dismiss(): void {
    this.#dismissed = true;
  }

  /** Redrives all dead letters with nothing mended, and the oldest messages that wait, whatever they wait for. */
  async redriveBlindly(): Promise<void> {
    const { ledger } = this.#rig;
    this.#note('redrive', (await this.#persist(() => ledger.redriveAll({}, signed))).done);
    for (const { custodyId } of await this.#persist(() => ledger.custody({ limit: mostHurried }))) {
      this.#note('redrive', await this.#persist(() => ledger.redrive({ custodyId }, signed)));
    }
  }

  /** A pause of a workflow also holds for a consumer that is new. */
  async pause(): Promise<void> {
    await this.#persist(() => this.#rig.ledger.pause({ workflow: workflows.order }, signed));
    this.#note('pause', 1);
  }

  async resume(): Promise<void> {
    await this.#persist(() => this.#rig.ledger.resume({ workflow: workflows.order }, signed));
  }

  /** What a dead worker still holds can be moved only later. What has its new name already never can. */
  async move(from: MoveName, to: MoveName): Promise<void> {
    const { ledger, leaseMs } = this.#rig;
    const decision = { ...signed, finished: from.workflow !== undefined };
    for (let waitedMs = 0; waitedMs < capOf(leaseMs) + leaseMs; waitedMs += againMs) {
      const { matched, done } = await this.#persist(() => ledger.move(from, to, decision));
      this.#note('move', done);
      if (done >= matched) return;
      await sleep(againMs, undefined, { signal: this.#signal });
    }
  }

  async #decide({ custodyId, cause, operation }: CustodyEntry): Promise<void> {
    const { ledger, database } = this.#rig;
    if (!operation) return;
    const type = this.#orderOf(operation.key)?.type;
    if (cause === 'indeterminate') await this.#resolve(operation);
    else if (type === 'void') this.#note('discard', Number(await ledger.discard({ custodyId }, signed)));
    else if (type === 'unstocked') {
      const restock = database.query('insert into restocked values ($1) on conflict do nothing', [operation.key]);
      // With Postgres away, the redrive is refused too, or the order fails again.
      await restock.catch(() => {});
      this.#note('redrive', await ledger.redrive(operation, signed));
    }
  }

  async #resolve(operation: OperationRef): Promise<void> {
    const { ledger, provider } = this.#rig;
    const call = (await ledger.inspect(operation))?.calls.at(-1);
    if (!call) return;
    const asOf = new Date();
    const effectId = provider.effectIdOf(call.providerKey);
    const resolution = effectId ? ({ outcome: 'happened', effectId } as const) : ({ outcome: 'not-happened' } as const);
    try {
      await ledger.resolve(operation, { ...signed, ...resolution, asOf });
      this.#note('resolve', 1);
    } catch (error) {
      // The call may still land, or a worker has settled it.
      if (!(error instanceof QuittanceError && error.code === 'NOT_INDETERMINATE')) throw error;
    }
  }

  #note(action: Action, count: number): void {
    this.actions[action] += count;
  }

  /** Repeats an action through an outage of the ledger. */
  async #persist<Result>(action: () => Promise<Result>): Promise<Result> {
    const deadline = performance.now() + outageLimitMs;
    for (;;) {
      try {
        return await action();
      } catch (error) {
        const isOutage = error instanceof QuittanceError && ['LEDGER_UNAVAILABLE', 'TIMEOUT'].includes(error.code);
        if (!isOutage || performance.now() > deadline) throw error;
        await sleep(againMs, undefined, { signal: this.#signal });
      }
    }
  }
}
