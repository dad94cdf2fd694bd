import { setTimeout as sleep } from 'node:timers/promises';
import { bodyOf, orderAt } from '../orders.ts';
import type { Stage } from './stage.ts';

/** They come first, so that the worker has learned to expect small bodies. */
const SMALL_BODIES = 1_500;
const SETTLE_MS = 3_000;

export async function idleConsumers(stage: Stage): Promise<void> {
  const { size, ms } = stage.scenario;
  const handler = stage.handler();
  await stage.start(...Array.from({ length: size }, (_, n) => ({ ...stage.consumer(0, handler), name: `idle-${n}` })));
  await sleep(SETTLE_MS);
  await stage.measure({ messages: 0, rows: 0 }, () => sleep(ms));
}

/** After the small bodies come `size` of 1 MB. */
export async function largeBodies(stage: Stage): Promise<void> {
  const count = SMALL_BODIES + stage.scenario.size;
  const padding = 'x'.repeat(1_000_000);
  const bodyAt = (n: number): Buffer => bodyOf({ ...orderAt('', n), ...(n >= SMALL_BODIES && { padding }) });
  await stage.start(stage.consumer(count, stage.handler(), bodyAt));
  await stage.measure({ messages: count, rows: count }, () => stage.acked(count));
}
