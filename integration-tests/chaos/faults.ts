import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultProxy } from '../faults/fault-proxy.ts';
import { Deployment } from './deployment.ts';
import type { Operator } from './operator.ts';
import type { Rig } from './rig.ts';
import type { Fault } from './schedule.ts';
import { Turns } from './turns.ts';

/** A fault whose victim is still busy with others this long after its time is left out. */
const latestMs = 30_000;

interface Blow {
  readonly victim: object;
  strike(): unknown;
  mend?(): unknown;
}

interface Targets extends Rig {
  readonly operator: Operator;
  readonly deployment: Deployment;
}

/**
 * Deals each fault at its time. Those of one victim take turns, and the rest overlap. It settles only once none is
 * under way, even after an abort, so that no server starts while the servers are being removed.
 */
export async function inflict(
  schedule: readonly Fault[],
  rig: Rig,
  operator: Operator,
  onStrike: (fault: Fault) => void,
  abort: AbortController,
): Promise<void> {
  const { signal } = abort;
  const began = performance.now();
  const turns = new Turns();
  const targets = { ...rig, operator, deployment: new Deployment(rig, operator, turns) };
  async function deal(fault: Fault): Promise<void> {
    const { victim, strike, mend } = blowOf(fault, targets);
    await sleep(fault.atMs, undefined, { signal });
    await turns.take(victim, async () => {
      if (performance.now() > began + fault.atMs + latestMs) return;
      signal.throwIfAborted();
      onStrike(fault);
      await strike();
      await sleep(fault.forMs, undefined, { signal });
      await mend?.();
    });
  }
  await Promise.all(schedule.map((fault) => deal(fault).catch((error: unknown) => abort.abort(error))));
}

function blowOf({ kind, worker = 0 }: Fault, { hosts, postgres, broker, operator, deployment }: Targets): Blow {
  const host = hosts[worker];
  if (!host) throw new Error(`There is no worker ${worker}.`);
  const { supervisor, toBroker, toPostgres } = host;
  switch (kind) {
    case 'kill-worker':
      return { victim: supervisor, strike: () => supervisor.kill(), mend: () => supervisor.worker() };
    case 'stop-worker':
      return { victim: supervisor, strike: () => supervisor.stop(), mend: () => supervisor.worker() };
    case 'freeze-worker':
      return {
        victim: supervisor,
        strike: async () => (await supervisor.worker()).freeze(),
        mend: async () => (await supervisor.worker()).thaw(),
      };
    case 'cut-broker':
      return onNetwork(toBroker, () => toBroker.refuse());
    case 'silence-broker':
      return onNetwork(toBroker, () => toBroker.silence());
    case 'cut-postgres':
      return onNetwork(toPostgres, () => toPostgres.refuse());
    case 'silence-postgres':
      return onNetwork(toPostgres, () => toPostgres.silence());
    case 'lose-commit-reply':
      return onNetwork(toPostgres, () => void toPostgres.dropReply(isHandlersCommit));
    case 'restart-postgres':
      return { victim: postgres, strike: () => postgres.stop(), mend: () => postgres.start() };
    case 'crash-postgres':
      return { victim: postgres, strike: () => postgres.kill(), mend: () => postgres.start() };
    case 'restart-broker':
      return { victim: broker, strike: () => broker.stop(), mend: () => broker.start() };
    case 'crash-broker':
      return { victim: broker, strike: () => broker.kill(), mend: () => broker.start() };
    case 'freeze-broker':
      return { victim: broker, strike: () => broker.freeze(), mend: () => broker.thaw() };
    case 'deploy':
      return { victim: deployment, strike: () => deployment.roll() };
    case 'rename-workflow':
      return { victim: deployment, strike: () => deployment.rename('workflow') };
    case 'change-tenant':
      return { victim: deployment, strike: () => deployment.rename('tenant') };
    case 'rename-consumer':
      return { victim: deployment, strike: () => deployment.renameConsumer() };
    // Its resume must not end the pause of a rename.
    case 'pause':
      return { victim: deployment, strike: () => operator.pause(), mend: () => operator.resume() };
    case 'redrive-blindly':
      return { victim: operator, strike: () => operator.redriveBlindly() };
  }
}

function onNetwork(proxy: FaultProxy, strike: () => unknown): Blow {
  return { victim: proxy, strike, mend: () => proxy.heal() };
}

/** Renewals commit too. A handler's COMMIT is the one that follows the fence check. */
function isHandlersCommit(sent: Buffer): boolean {
  return /\.confirm\(.*commit\0/s.test(sent.toString('latin1'));
}
