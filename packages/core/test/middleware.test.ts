import { AsyncResource } from 'node:async_hooks';
import {
  absent,
  ambientTransaction,
  confirmed,
  createWorker,
  currentTransaction,
  defineDriver,
  handled,
  notApplied,
  PermanentError,
  reproducible,
  retryLater,
  skipped,
} from 'quittance';
import { pgliteLedger } from 'quittance/pglite';
import { memoryBroker } from 'quittance/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { charging, inTurn, note, stage, step } from './answers/stage.ts';
import { latch } from './worker/shop.ts';

const ONCE = { retry: { attempts: 1 } };
const around = (handler, ...middleware) => stage(handler, { consumer: { middleware } });
const only = (name, layer) => (call, next) => (call.name === name ? layer(call, next) : next());
const fail = (error) => () => Promise.reject(error);

async function outcomeOf(handler, ...middleware) {
  const shop = await around(handler, ...middleware);
  const { evidence, settlement } = await shop.deliver({ id: 'a' });
  const outcome = { ...evidence, settlement, notes: await shop.notes(), logged: shop.logged };
  await shop.close();
  return outcome;
}

describe('middleware', () => {
  it('wraps each of the eight functions, and says which it is', async () => {
    const seen = [];
    const common = { key: ({ id }) => id, tenant: () => 'acme' };
    const handlers = [
      step('one', common),
      step('two', { ...common, writes: () => ({ text: "insert into notes (text) values ('two')" }) }),
      step('three', { ...common, runBatch: (_, { tx }) => note(tx, 'three') }),
      reproducible({ ...common, workflow: 'four', run: () => 'file', validate: () => true }),
      charging({ ...common, attempt: fail(new Error('Lost.')), lookup: () => confirmed('ch'), retry: { delay: 1 } }),
      step('six', { ...common, run: fail(new PermanentError('No.')), onFailure: () => handled('Told them.') }),
    ];
    const shop = await around(handlers, ({ name, workflow, key, tenant, payload, tx }, next) => {
      seen.push([workflow, name, key, tenant, payload, tx !== undefined]);
      return next();
    });
    await shop.deliver({ id: 'a' });
    await shop.advance('1s');

    const row = (workflow, name, hasTx) => [workflow, name, 'a', 'acme', { id: 'a' }, hasTx];
    expect(seen).toEqual([
      row('one', 'run', true),
      row('two', 'writes', false),
      ['three', 'runBatch', undefined, 'acme', [{ id: 'a' }], true],
      row('four', 'run', false),
      row('four', 'validate', false),
      row('charge', 'attempt', false),
      row('charge', 'lookup', false),
      row('charge', 'record', true),
      row('six', 'run', true),
      row('six', 'onFailure', true),
    ]);
  });

  it("runs the worker's outside the consumer's, each list from its first", async () => {
    const ledger = pgliteLedger();
    onTestFinished(() => ledger.close());
    const seen = [];
    const layer = (name) => async (_, next) => {
      seen.push(name);
      await next();
      seen.push(`/${name}`);
    };
    const broker = memoryBroker();
    const consumers = [
      {
        source: broker.source('q'),
        handler: step('w', { run: () => skipped('Nothing to do.') }),
        middleware: [layer('c'), layer('d')],
      },
    ];
    const worker = createWorker({
      ledger,
      consumers,
      middleware: [layer('a'), layer('b')],
      migrate: true,
      logger: false,
    });
    onTestFinished(() => worker.stop());
    broker.send('q', { id: 'a' });
    await worker.start();
    await broker.drained('q');

    expect(seen.join(' ')).toBe('a b c d /d /c /b /a');
    expect(() => createWorker({ ledger, consumers, middleware: layer('a') })).toThrow('must be a list of functions');
    expect(() => createWorker({ ledger, consumers, middleware: [7] })).toThrow('middleware[0]');
  });

  it('sees the real error, and neither swallowing it nor trying again makes a success', async () => {
    const error = new PermanentError('No stock.');
    const run = inTurn(error, skipped('Second time lucky.'));
    const seen = [];
    const again = async (_, next) => {
      for (const _ of [1, 2]) await next().catch((thrown) => seen.push(thrown === error));
      return skipped('Never mind.');
    };
    expect(await outcomeOf(step('w', { run }), again)).toMatchObject({
      state: 'terminal-failure',
      reason: 'No stock.',
    });
    expect([seen, run.calls.length]).toEqual([[true, true], 1]);
  });

  it('runs a function once, however often next is called', async () => {
    const attempt = inTurn(confirmed('ch'));
    const thrice = (_, next) => Promise.all([next(), next()]).then(next);
    const { notes } = await outcomeOf([step('w'), charging({ attempt })], thrice, thrice);
    expect([notes, attempt.calls.length]).toEqual([['w a', 'paid ch'], 1]);
  });

  it.each([
    ['returns without next', [() => skipped('Forged.')], 'without calling next()'],
    ['throws an answer', [fail(retryLater('1s'))], 'cannot give an answer'],
    ['throws after the function', [(_, next) => next().then(fail(new Error('Too late.')))], 'Too late.'],
    [
      'throws inside one that does not wait',
      [
        (_, next) => void next(),
        ({ tx }, next) => next().then(() => tx.query('select').then(fail(new Error('Inner.')))),
      ],
      'Inner.',
    ],
  ])('fails the attempt, with nothing written, if it %s', async (_, middleware, words) => {
    const outcome = await outcomeOf(step('w', ONCE), ...middleware);
    expect(outcome).toMatchObject({ state: 'terminal-failure', reason: expect.stringContaining(words), notes: [] });
  });

  it('cannot forge or alter an answer', async () => {
    const forge = async (_, next) => {
      const answer = await next().catch(() => ({}));
      Object.assign(answer.data ?? {}, { code: 'forged' });
      Object.assign(answer, confirmed('forged'));
      return confirmed('forged');
    };
    const declined = charging({
      attempt: () => notApplied('Declined.', { retry: false, data: { code: 'stolen' } }),
      onFailure: (_, { data }, { tx }) => note(tx, data.code),
    });
    const refused = await outcomeOf(declined, only('attempt', forge));
    expect(refused).toMatchObject({ state: 'terminal-failure', effect: undefined, notes: ['stolen'] });
    const unknown = await outcomeOf(charging({ attempt: fail(new Error('Lost.')) }), forge);
    expect(unknown).toMatchObject({ state: 'effect-indeterminate', notes: [] });
  });

  it.each([
    ['throws', fail(new Error('Not yet.'))],
    ['hangs', (_, next, woken) => woken.then(next)],
  ])('leaves no call in doubt if it %s before attempt', async (_, first) => {
    const [entered, wake] = [latch(), latch()];
    const attempt = inTurn(confirmed('ch'));
    const handler = charging({ attempt, lease: { cap: '2s' }, retry: { attempts: 2, delay: 1 } });
    const shop = await around(handler, (call, next) => {
      entered.open();
      return call.context.attemptNumber === 1 ? first(call, next, wake.opened) : next();
    });
    const delivered = shop.deliver({ id: 'a' });
    await entered.opened;
    await shop.advance('15s');
    wake.open();
    await delivered;
    await shop.advance('1s');

    expect([await shop.notes(), await shop.needs()]).toEqual([['paid ch'], []]);
    expect(attempt.calls.map(({ attemptNumber }) => attemptNumber)).toEqual([2]);
  });

  it('does not end an earlier doubt by failing for good before a repeat', async () => {
    const attempt = fail(new Error('Lost.'));
    const handler = charging({ attempt, lookup: () => absent(), idempotencyWindow: '1h', retry: { delay: 1 } });
    let calls = 0;
    const refuse = (_, next) => (calls++ === 0 ? next() : Promise.reject(new PermanentError('No.')));
    const shop = await around(handler, only('attempt', refuse));
    await shop.deliver({ id: 'a' });
    await shop.advance('1s');
    expect([calls, (await shop.evidence()).state]).toEqual([2, 'effect-indeterminate']);
  });

  it.each([
    ['after', (_, next) => next().then(fail(new Error('Reporter down.')))],
    ['during', (_, next) => Promise.race([next(), Promise.reject(new Error('Reporter down.'))])],
  ])('keeps the answer if it throws %s attempt', async (_, layer) => {
    const { notes, logged } = await outcomeOf(charging({ attempt: () => confirmed('ch') }), only('attempt', layer));
    expect(notes).toEqual(['paid ch']);
    expect(logged).toContainEqual(expect.objectContaining({ reason: 'Reporter down.' }));
  });

  it('keeps the answer if it hangs after attempt', async () => {
    const recorded = latch();
    const record = (_, { id }, { tx }) => note(tx, id).then(recorded.open);
    const hang = only('attempt', (_, next) => next().then(() => recorded.opened));
    expect((await outcomeOf(charging({ attempt: () => confirmed('ch'), record }), hang)).notes).toEqual(['ch']);
  });

  it.each(['run', 'runBatch'])('does not hide a %s that never used tx behind statements of its own', async (name) => {
    const set = (tx) => tx.query("select set_config('app.tenant', 'acme', true)");
    const layer = ({ tx }, next) =>
      set(tx)
        .then(next)
        .then(() => set(tx));
    const { state, reason } = await outcomeOf(step('w', { [name]: () => {} }), layer);
    expect([state, reason]).toEqual(['terminal-failure', expect.stringContaining('without using tx')]);
  });

  it('does not run a query builder that writes returns', async () => {
    const then = inTurn();
    const { reason } = await outcomeOf(step('w', { writes: () => ({ toSQL() {}, then }) }), (_, next) => next());
    expect([reason, then.calls]).toEqual([expect.stringContaining('toSQL()'), []]);
  });
});

it('gives concurrent handlers each their own ambient transaction, and other code none', async () => {
  const both = latch();
  const seen = [];
  let entered = 0;
  const run = async ({ id }, { tx }) => {
    if (++entered === 2) both.open();
    await both.opened;
    seen.push(currentTransaction() === tx);
    await note(currentTransaction(), id);
    if (id === 'b') throw new PermanentError('No.');
  };
  const attempt = () => confirmed(String(currentTransaction()));
  const shop = await around([step('w', { run }), charging({ attempt })], ambientTransaction());
  await Promise.all([shop.deliver({ id: 'a' }), shop.deliver({ id: 'b' })]);
  expect([seen, await shop.notes(), currentTransaction()]).toEqual([[true, true], ['a', 'paid undefined'], undefined]);
});

it('gives a task in a shared queue the transaction of whoever starts it, unless the task is bound', async () => {
  const [queued, done, seen] = [latch(), latch(), {}];
  const tasks = [];
  const run = async ({ id }, { tx }) => {
    if (id === 'a') {
      await queued.opened;
      for (const task of tasks) task();
      done.open();
    } else {
      const task = (name) => () => (seen[name] = currentTransaction() === tx ? 'its own' : "another's");
      tasks.push(task('plain'), AsyncResource.bind(task('bound')));
      queued.open();
      await done.opened;
    }
    await note(tx, id);
  };
  const shop = await around(step('w', { run }), ambientTransaction());
  await Promise.all([shop.deliver({ id: 'a' }), shop.deliver({ id: 'b' })]);
  expect(seen).toEqual({ plain: "another's", bound: 'its own' });
});

describe('defineDriver', () => {
  const through = (lend, options = {}) =>
    step('w', { ...ONCE, driver: defineDriver({ name: 'mine', lend }), ...options });

  it("answers the library's BEGIN and COMMIT itself, and waits for work that lend did not await", async () => {
    const polite = (client, work) => client.query('BEGIN').then(() => work(client).then(() => client.query('COMMIT')));
    for (const lend of [polite, (client, work) => void work(client)])
      expect(await outcomeOf(through(lend))).toMatchObject({ settlement: 'acked', notes: ['w a'] });
  });

  it.each([
    ['never calls work', () => {}, 'did not run the handler'],
    ['calls work twice', (client, work) => work(client).then(() => work(client)), 'run the handler again'],
    ['rolls back', (client, work) => work(client).then(() => client.query('ROLLBACK')), 'sent ROLLBACK'],
  ])('commits nothing if lend %s', async (_, lend, words) => {
    expect(await outcomeOf(through(lend))).toMatchObject({ reason: expect.stringContaining(words), notes: [] });
  });

  it("cannot swallow the handler's error", async () => {
    const run = (_, { tx }) => note(tx, 'a').then(fail(new Error('No stock.')));
    const handler = through((client, work) => work(client).catch(() => {}), { run });
    expect(await outcomeOf(handler)).toMatchObject({ reason: 'No stock.', notes: [] });
  });

  it('does not run the handler for a lend that calls work after it has returned', async () => {
    const run = inTurn(skipped('Ran.'));
    let late = null;
    const lend = (client, work) => {
      late = () => work(client);
    };
    await outcomeOf(through(lend, { run }));
    await expect(late()).rejects.toMatchObject({ code: 'TRANSACTION_CONTROL' });
    expect(run.calls).toEqual([]);
  });

  it('names what is wrong with its definition', () => {
    expect(() => defineDriver({ name: '', lend() {} })).toThrow('defineDriver: name');
    expect(() => defineDriver({ name: 'mine' })).toThrow('defineDriver: lend');
    expect(() => step('w', { driver: { name: 'mine', lend() {} } })).toThrow('made by defineDriver()');
  });
});
