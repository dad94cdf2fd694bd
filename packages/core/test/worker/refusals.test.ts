import { setTimeout as sleep } from 'node:timers/promises';
import { confirmed, external } from 'quittance';
import { expect, test } from 'vitest';
import { refusing } from './refusing.ts';
import { insert, latch, openShop } from './shop.ts';

const REFUSED = [{ cause: 'retry', reason: expect.stringContaining('refuses') }];

const needs = async (shop) => (await shop.ledger.status()).needsPerson.map(({ cause }) => cause);

test('a statement that the database refuses is no outage: it is named, and holds up only its own message', async () => {
  const shop = await openShop();
  const mend = await refusing(shop);
  for (const id of 'abcd') shop.send({ id });
  const worker = await shop.start();
  await expect.poll(shop.rows).toHaveLength(3);
  shop.send({ id: 'e' });
  await expect.poll(shop.rows).toHaveLength(4);

  expect(worker.health()).toMatchObject({ live: true, problems: [expect.stringMatching(/not on this server.*0A000/)] });
  expect(shop.logged.filter(({ level }) => level === 'error')).toMatchObject([
    { message: expect.stringContaining('refuses a statement') },
  ]);
  expect(JSON.stringify(shop.logged)).not.toMatch(/unavailable|connectionString/);
  await mend();
  await shop.drained();
  expect(await shop.inspect('b')).toMatchObject({ attempts: 1 });
});

test('a message that stays refused goes into custody after the cap', async () => {
  const shop = await openShop();
  await refusing(shop);
  shop.send({ id: 'b' });
  await shop.start(shop.handler({ lease: { cap: '1s' } }));
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject(REFUSED);
  expect(await needs(shop)).toContain('overdue');
});

function charging(calls, options) {
  return external({
    workflow: 'record',
    key: ({ id }) => id,
    lease: { cap: '500ms' },
    attempt: ({ id }) => calls.push(id) && confirmed(`ch_${id}`),
    ...options,
  });
}

test('a refused release gives up its slot at once, and its message waits in custody after the cap', async () => {
  const shop = await openShop();
  await refusing(shop, 'insert on transitions', `new.kind = 'failed'`);
  const run = (order, { tx }) => (order.id === 'b' ? Promise.reject(new Error('No.')) : insert(tx, order));
  for (const id of 'bc') shop.send({ id });
  await shop.start(shop.handler({ run, lease: { cap: '1s' } }), { concurrency: 1 });
  await expect.poll(shop.rows).toEqual(['c']);
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject(REFUSED);
  expect(await needs(shop)).toContain('overdue');
});

test('a refused intent makes no call, and spends no attempt', async () => {
  const shop = await openShop();
  await refusing(shop, 'insert on calls', 'true');
  const calls = [];
  shop.send({ id: 'b' });
  await shop.start(charging(calls));
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject(REFUSED);
  expect({ calls, attempts: (await shop.inspect('b')).attempts }).toEqual({ calls: [], attempts: 0 });
});

test("a provider's answer that is refused is logged, and stored once it can be", async () => {
  const shop = await openShop();
  const mend = await refusing(shop, 'update on calls', 'true');
  const calls = [];
  shop.send({ id: 'b' });
  await shop.start(charging(calls));
  await shop.drained();
  expect(shop.logged).toContainEqual(expect.objectContaining({ level: 'error', effectId: 'ch_b' }));
  await mend();
  await expect.poll(async () => JSON.stringify(await shop.inspect('b')), { timeout: 5_000 }).toContain('ch_b');
  expect(calls).toEqual(['b']);
});

test('a conflict that cannot be recorded waits in custody', async () => {
  const shop = await openShop();
  await refusing(shop, 'insert on conflicts', 'true');
  for (const total of [1, 2]) shop.send({ id: 'b', total });
  await shop.start();
  await shop.drained();
  expect(await shop.ledger.custody()).toMatchObject(REFUSED);
});

test('a refused record of an ack holds up no message', async () => {
  const shop = await openShop();
  await refusing(shop, 'update on operations', `new.key = 'b' and old.state = 'effect-confirmed'`);
  for (const id of 'bc') shop.send({ id });
  const worker = await shop.start();
  await expect.poll(() => shop.stateOf('c')).toBe('acknowledged');
  await expect.poll(() => worker.health().consumers[0].held).toBe(0);
});

test('a message that custody refuses stays with its broker, and others are stored', async () => {
  const shop = await openShop();
  const mend = await refusing(shop, 'insert on custody', `new.cause = 'malformed'`);
  shop.send('{');
  shop.send({});
  await shop.start();
  await expect.poll(shop.causes).toHaveLength(1);
  await mend();
  await shop.drained();
  expect(await shop.causes()).toContain('malformed');
});

test('a consumer that meets a refusal says so, and needs a person', async () => {
  const shop = await openShop();
  const mend = await refusing(shop);
  shop.send({ id: 'b' });
  const worker = await shop.start();
  await expect.poll(() => worker.health().consumers[0].state).toBe('failing');
  await expect.poll(() => needs(shop), { timeout: 10_000 }).toEqual(['stalled']);
  await mend();
});

test('a stalled consumer has needed a person since it stalled', async () => {
  const { ledger } = await openShop();
  const consumers = [{ name: 'orders', workflows: [], scope: {}, state: 'stalled', stuckForMs: 120_000 }];
  await ledger['~store'].operating.report(
    { id: crypto.randomUUID(), host: 'a', pid: 1, consumers, relays: [] },
    20_000,
  );
  const { at, needsPerson } = await ledger.status();
  expect(needsPerson).toMatchObject([{ cause: 'stalled', count: 1 }]);
  expect(at - needsPerson[0].since).toBeGreaterThanOrEqual(120_000);
});

test('a refused commit keeps the effect, and its message waits for a person', async () => {
  const shop = await openShop();
  await refusing(shop, 'update on operations', `new.state = 'effect-confirmed'`);
  const calls = [];
  shop.send({ id: 'b' });
  await shop.start(charging(calls, { retry: { attempts: 1, delay: 1 } }));
  await expect.poll(shop.causes).toEqual(['unrecorded']);
  expect(calls).toEqual(['b']);
});

test('a refused renewal costs no other message its lease, and its own waits in custody', async () => {
  const shop = await openShop();
  await refusing(shop, 'insert on leases', `new.checkpoint = '"b"'`);
  const [both, finish, started] = [latch(), latch(), []];
  const run = async (order, { tx, progress, signal }) => {
    if (started.push(order.id) === 2) both.open();
    await both.opened;
    // A new checkpoint is always due, so the two share every renewal.
    for (let step = 0; !signal.aborted && (await Promise.race([finish.opened, sleep(5, true)])); step++) {
      progress(order.id === 'b' ? 'b' : step);
    }
    await insert(tx, order);
  };
  for (const id of 'bc') shop.send({ id });
  await shop.start(shop.handler({ run, lease: { duration: '1s' } }));
  try {
    await expect.poll(() => shop.ledger.custody(), { timeout: 5_000 }).toMatchObject(REFUSED);
  } finally {
    finish.open();
  }
  await shop.drained();
  expect({ rows: await shop.rows(), starts: started.length }).toEqual({ rows: ['c'], starts: 2 });
  expect(await needs(shop)).toContain('overdue');
});

/** A message whose every release is given up, and which is due again at once. */
async function neverReleased(shop, alsoRefused = 'false') {
  const mend = await refusing(shop, 'insert on transitions', `new.reason = 'No.' or ${alsoRefused}`);
  shop.send({ id: 'b' });
  const run = () => Promise.reject(new Error('No.'));
  const lease = { duration: '200ms', cap: '300ms' };
  const worker = await shop.start(shop.handler({ run, lease, retry: { attempts: 2, delay: 1 } }), { concurrency: 1 });
  const causes = async () => {
    await shop.ledger.query(`update ${shop.ledger.schema}.custody set due_at = now() where due_at > now()`);
    return shop.causes();
  };
  return { worker, mend, causes };
}

test('a release that was given up is not said to be a death', async () => {
  const shop = await openShop();
  const { causes } = await neverReleased(shop);
  await expect.poll(causes, { timeout: 15_000 }).toEqual(['terminal-failure']);
  const { rows } = await shop.ledger.query(
    `select reason from ${shop.ledger.schema}.transitions where reason is not null`,
  );
  expect(rows.length).toBeGreaterThan(1);
  for (const { reason } of rows) expect(reason).toContain('or could not write to the ledger');
});

test('a message whose failure after expired leases is refused waits in custody, and fails once it can', async () => {
  const shop = await openShop();
  // A sequence is not rolled back, so it shows that the statement was tried.
  await shop.ledger.query('create sequence tries');
  const counted = `case when new.reason like '%ran alone%' then nextval('tries') > 0 end`;
  const { worker, mend, causes } = await neverReleased(shop, counted);
  const wasTried = async () => (await shop.ledger.query('select is_called from tries')).rows[0].is_called;
  await expect.poll(() => causes().then(wasTried), { timeout: 15_000 }).toBe(true);
  await expect.poll(() => worker.health().consumers[0].held).toBe(0);
  expect(await shop.ledger.custody()).toMatchObject(REFUSED);
  await mend();
  await expect.poll(causes, { timeout: 5_000 }).toEqual(['terminal-failure']);
});
