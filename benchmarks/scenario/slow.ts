import { setTimeout as sleep } from 'node:timers/promises';
import type { Stage } from './stage.ts';

const HANDLER_MS = 1_000;
const LEASE = { duration: 3_000 };

/** Runs one-second handlers, all at once. After `killed`, they are the same messages, delivered again. */
export async function slow(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  const leased = `select from quittance.operations where lease_expires_at > now()
                  union all select from quittance.leases where expires_at > now()`;
  while ((await stage.query(leased)).length > 0) await sleep(20);
  const handler = stage.handler(() => sleep(HANDLER_MS), LEASE);
  await stage.start({ ...stage.consumer(size, handler), concurrency: size });
  await stage.measure({ messages: size, rows: size }, async () => {
    await stage.acked(size);
    await stage.emptied();
  });
}

/** Dies while every message is in its handler. */
export async function killed(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  let running = 0;
  const handler = stage.handler(() => {
    if (++running === size) process.kill(process.pid, 'SIGKILL');
    return new Promise(() => {});
  }, LEASE);
  await stage.start({ ...stage.consumer(size, handler), concurrency: size });
}
