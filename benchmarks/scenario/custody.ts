import { setTimeout as sleep } from 'node:timers/promises';
import { PermanentError } from 'quittance';
import { bodyOf, orderAt } from '../orders.ts';
import type { Stage } from './stage.ts';

const BY = { by: 'bench', reason: 'mended' };
/** Followers that drain before the clock starts, while the code is still cold. */
const WARM_UP = 200;
const UNRELATED = 20;

function refuse(): never {
  throw new PermanentError('no stock');
}

export async function handled(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  await stage.start(stage.consumer(size, stage.handler()));
  await stage.measure({ messages: size, rows: size }, () => stage.acked(size));
}

export async function deadLettered(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  await stage.start(stage.consumer(size, stage.handler(refuse)));
  await stage.measure({ messages: size, rows: 0 }, async () => {
    await stage.acked(size);
    const [{ count } = {}] = await stage.query('select count(*)::int as count from quittance.custody');
    if (count !== size) throw new Error(`Expected ${size} dead letters, and found ${count}.`);
  });
}

/** From the call of `redriveAll` until the last has run and left custody. */
export async function redriven(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  let mended = false;
  const handler = stage.handler(() => mended || refuse());
  await stage.start(stage.consumer(size, handler));
  await stage.acked(size);
  mended = true;
  await stage.measure({ messages: size, rows: size }, async () => {
    await stage.ledger.redriveAll({}, BY);
    await stage.emptied();
  });
}

/** Until the last has run and left custody, and not merely been acknowledged. */
export async function handedOff(stage: Stage): Promise<void> {
  const { size } = stage.scenario;
  await stage.start({ ...stage.consumer(size, stage.handler()), ackAfter: 'handoff' });
  await stage.measure({ messages: size, rows: size }, async () => {
    await stage.acked(size);
    await stage.emptied();
  });
}

/** One key drains once its dead letter is redriven. Other dead letters of its consumer are redriven meanwhile. */
export async function followers(stage: Stage): Promise<void> {
  const { ledger, scenario } = stage;
  const inLine = WARM_UP + scenario.size;
  await store(stage, 'hot', 0, 1, undefined);
  for (let from = 1; from < inLine; from += 1_000) await store(stage, 'hot', from, Math.min(from + 1_000, inLine), 0);
  await store(stage, undefined, inLine, inLine + UNRELATED, undefined);
  await stage.query('analyze');

  const ran = { followers: 0, unrelated: 0 };
  const handler = stage.handler(({ id }) => {
    if (!id.startsWith('hot')) ran.unrelated++;
    else if (id !== `hot ${orderAt('', ran.followers++).id}`) throw new PermanentError('It is out of order.');
  });
  const until = async (done: () => boolean): Promise<void> => {
    while (!done()) await sleep(5);
  };
  await stage.start({ ...stage.consumer(0, handler), holdFollowers: true });
  await ledger.redriveAll({ cause: 'terminal-failure' }, BY);
  await until(() => ran.followers >= WARM_UP);

  await stage.measure({ messages: inLine - ran.followers, rows: inLine + UNRELATED }, async () => {
    const redrivenAt = performance.now();
    await ledger.redriveAll({ cause: 'invalid' }, BY);
    await until(() => ran.unrelated === UNRELATED);
    stage.note = `an unrelated redrive ran in ${Math.round(performance.now() - redrivenAt)} ms`;
    if (ran.followers === inLine) throw new Error('The unrelated redrive waited for the whole key.');
    await until(() => ran.followers === inLine);
    await stage.emptied();
  });
}

/** Stores orders as a worker does, but many of a key at once. Those with no due time are dead letters. */
async function store(stage: Stage, key: string | undefined, from: number, to: number, dueInMs?: number): Promise<void> {
  const cause = dueInMs !== undefined ? 'follower' : key ? 'terminal-failure' : 'invalid';
  const handovers = Array.from({ length: to - from }, (_, index) => {
    const order = orderAt('', from + index);
    const body = bodyOf({ ...order, id: `${key ?? 'other'} ${order.id}` });
    return {
      deliveryId: order.id,
      consumer: 'orders',
      message: { id: order.id, body, headers: [], orderingKey: key },
      terms: { cause, reason: 'The benchmark put it here.', dueInMs, holdsFollowers: true } as const,
    };
  });
  await stage.ledger['~store'].custody.store(handovers);
}
