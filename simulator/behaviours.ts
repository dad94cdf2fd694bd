import type { HandlerContext, Ledger, Outbox, RetryLater } from 'quittance';
import { runtimeIn, type SimulatedProcess } from '../packages/testing/src/crash/simulated-process.ts';
import type { VirtualClock } from '../packages/testing/src/simulation/virtual-clock.ts';
import type { Facts } from './facts.ts';
import type { Library } from './library.ts';
import type { Provider } from './provider.ts';
import type { Order } from './scenario.ts';
import { ATTEMPTS, CAP_MS, LEASE_MS, TIMED_MS } from './timing.ts';

/** What the handlers of one process run on. */
export interface HandlerParts {
  readonly core: Library['core'];
  readonly process: string;
  readonly host: SimulatedProcess;
  readonly facts: Facts;
  readonly clock: VirtualClock;
  /** The ledger's time when the clock began. */
  readonly epochMs: number;
  readonly provider: Provider;
  /** As the service's webhook endpoint calls it, which no worker's fault reaches. */
  readonly complete: Ledger['complete'];
  /** Given where pruning is to leave a watermark. */
  readonly occurredAt: ((order: Order) => number) | undefined;
  note(line: string): void;
}

type Fenced = Pick<HandlerContext, 'fence'>;

export function fails({ behaviour }: Order, { fence }: Fenced): boolean {
  return behaviour === 'always-fails' || (behaviour === 'fails-once' && fence === 1);
}

export function notYet({ behaviour }: Order, { fence }: Fenced, { core }: HandlerParts): RetryLater | undefined {
  if (behaviour === 'steps-aside' && fence === 1) return core.retryLater(200, { releaseKey: true });
  return behaviour === 'not-yet' && fence <= ATTEMPTS + 1 ? core.retryLater(60) : undefined;
}

export function addReceipt(
  order: Order,
  fact: string,
  { outbox, delivery: { orderingKey } }: Pick<HandlerContext, 'delivery'> & { readonly outbox: Outbox },
  { facts, clock, epochMs }: HandlerParts,
): Promise<string> {
  if (order.behaviour !== 'is-timed') return outbox.add('receipts', { body: fact, orderingKey });
  const dueMs = facts.notBefore.get(fact) ?? clock.now() + TIMED_MS;
  facts.notBefore.set(fact, dueMs);
  return outbox.add('receipts', { body: fact, orderingKey, deliverAt: new Date(epochMs + dueMs) });
}

export async function spendTime(
  { behaviour }: Order,
  context: Pick<HandlerContext, 'fence' | 'signal' | 'progress'>,
  { process, host, clock, facts, note }: HandlerParts,
): Promise<void> {
  const sleep = (ms: number): Promise<void> => new Promise((wake) => void runtimeIn(host, clock).after(ms, wake));
  if (behaviour === 'always-kills') {
    // Long enough for other messages to have started beside it.
    await sleep(5);
    note(`${process} IS KILLED by a message`);
    facts.killings++;
    void host.kill();
    await new Promise(() => {});
  }
  if (behaviour === 'slow') await sleep(LEASE_MS * 1.2);
  if (context.fence > 1) return;
  if (behaviour === 'overruns-once') await sleep(CAP_MS * 1.3);
  // It keeps reporting progress, so only the cap can end it.
  while (behaviour === 'hangs-once') {
    context.signal.throwIfAborted();
    context.progress();
    await sleep(LEASE_MS / 3);
  }
}
