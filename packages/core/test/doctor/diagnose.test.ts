import { absent, confirmed, createWorker, external, QuittanceError, transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { beforeEach, describe, expect, it } from 'vitest';
import { freshLedger, unmigratedLedger } from '../../../postgres/test/fresh-ledger.ts';

const DAY_MS = 86_400_000;
const key = (order) => order.id;
const record = (options = {}) => transactional({ workflow: 'record', key, run: () => {}, ...options });
const charge = (options = {}) => external({ workflow: 'charge', key, attempt: () => confirmed('ch_1'), ...options });

const describedBy = (describe) => ({ ...memoryBroker().source('orders'), describe });
const saying = (facts) => describedBy(async () => ({ settings: {}, unknown: [], ...facts }));

let ledger: Awaited<ReturnType<typeof freshLedger>>;
beforeEach(async () => {
  ledger = await freshLedger();
});

function diagnose(consumer = {}, worker = {}) {
  const consumers = [{ name: 'orders', source: memoryBroker().source('orders'), handler: record(), ...consumer }];
  return createWorker({ ledger, consumers, logger: false, ...worker }).diagnose();
}

const linkOf = async (holder: string, ...options) =>
  (await diagnose(...options)).chain.find((link) => link.holder === holder);
const codesOf = async (holder: string, ...options) =>
  (await linkOf(holder, ...options)).weakLinks.map(({ code }) => code);

/** The embedded ledger is always a weak link, so only a scripted one can leave a chain sound. */
function ledgerSaying(facts) {
  const store = ledger['~store'];
  return { ledger: { ...ledger, '~store': { ...store, operating: { ...store.operating, facts } } } };
}

describe('the chain', () => {
  it('names who answers for a message, from the broker to the ledger, and takes no message', async () => {
    const broker = memoryBroker();
    broker.send('orders', { id: 'a' });
    const handler = [record(), charge({ owner: 'payments' })];
    const { chain } = await diagnose({ source: broker.source('orders'), handler });
    expect(chain.map(({ holder, name }) => [holder, name])).toEqual([
      ['broker', 'orders'],
      ['worker', 'record'],
      ['worker', 'charge'],
      ['provider', 'charge'],
      ['person', 'orders'],
      ['ledger', undefined],
    ]);
    expect(chain[4].duty).toMatch(/in custody.*payments/);
    expect(broker.inspect('orders')).toMatchObject({ ready: 1, deliveries: 0 });
  });

  it('is sound until one link is weak, whatever is unknown', async () => {
    const durable = ledgerSaying(async () => ({ durability: 'Durable', weakLinks: [], unknown: ['replicas'] }));
    expect((await diagnose({ source: saying({ unknown: ['retention'] }) }, durable)).sound).toBe(true);
    expect((await diagnose({ handler: charge() }, durable)).sound).toBe(false);
  });
});

describe('the broker', () => {
  it('is weak if it keeps a message for longer than a handler keeps its evidence', async () => {
    const handler = [record({ retention: '4d' }), record({ workflow: 'brief', retention: '3d' })];
    expect((await linkOf('broker', { source: saying({ retentionMs: 4 * DAY_MS }), handler })).weakLinks).toEqual([
      {
        code: 'evidence-expires-first',
        problem: expect.stringMatching(/4d.*brief.*3d/),
        fix: expect.stringMatching(/4d/),
      },
    ]);
  });

  it.each([
    [6, ['delivery-limit-first']],
    [7, []],
    [undefined, []],
  ])('with a delivery limit of %s, against six attempts, has the weak links %j', async (deliveryLimit, codes) => {
    const handler = [record({ retry: { attempts: 2 } }), record({ workflow: 'patient', retry: { attempts: 6 } })];
    expect(await codesOf('broker', { source: memoryBroker({ deliveryLimit }).source('orders'), handler })).toEqual(
      codes,
    );
  });

  it.each([
    ['broker', null, ['cannot-reject']],
    ['broker', 'dead-orders', []],
    ['broker', undefined, []],
    ['custody', null, []],
  ])('with dead letters in %s and the target %s has the weak links %j', async (deadLetter, deadLetterTarget, codes) => {
    expect(await codesOf('broker', { source: saying({ deadLetterTarget }), deadLetter })).toEqual(codes);
  });

  it('is shown with its settings, the dangers that its adapter found and what it could not read', async () => {
    const own = { code: 'unclean-election', problem: 'A stale replica can lead.', fix: 'Turn that off.' };
    const source = saying({
      retentionMs: DAY_MS,
      deliveryLimit: 50,
      deadLetterTarget: 'dead-orders',
      weakLinks: [own],
      unknown: ['backlog: not offered', 'replicas: not allowed'],
    });
    expect(await linkOf('broker', { source })).toMatchObject({
      duty: expect.stringMatching(/1d.*50 deliveries.*dead-orders/),
      weakLinks: [own],
      unknown: ['replicas: not allowed'],
    });
  });

  it('is unknown, and not weak, if it denies a look at its settings', async () => {
    const source = describedBy(() => Promise.reject(new QuittanceError('SOURCE_DENIED', 'Reading is not allowed.')));
    expect(await linkOf('broker', { source })).toMatchObject({
      weakLinks: [],
      unknown: [expect.stringContaining('Reading is not allowed.')],
    });
  });

  it('is weak if it cannot be used, and the reason holds no password', async () => {
    const source = describedBy(() => Promise.reject(new Error('No queue at amqp://app:hunter2@broker.example')));
    const { weakLinks } = await linkOf('broker', { source });
    expect(weakLinks).toMatchObject([{ code: 'source-unusable', problem: expect.stringContaining('No queue') }]);
    expect(weakLinks[0].problem).not.toContain('hunter2');
  });
});

it.each([
  ['a window that outlasts the retries', { idempotencyWindow: '24h' }, []],
  ['a window that ends before the retries', { idempotencyWindow: '30m' }, ['window-shorter-than-retries']],
  ['only a lookup', { lookup: () => absent() }, []],
  ['only an owner', { owner: 'payments' }, []],
  ['no window, lookup or owner', {}, ['nobody-reconciles']],
])('a provider is judged when its handler has %s', async (_, options, codes) => {
  expect(await codesOf('provider', { handler: charge(options) })).toEqual(codes);
});

describe('the ledger', () => {
  it('is weak if it is embedded', async () => {
    expect(await codesOf('ledger')).toEqual(['embedded-ledger']);
  });

  it('is weak with no schema, unless the worker will migrate, and the doctor makes none', async () => {
    const bare = unmigratedLedger();
    expect(await codesOf('ledger', {}, { ledger: bare, migrate: true })).toEqual(['embedded-ledger']);
    expect((await linkOf('ledger', {}, { ledger: bare })).weakLinks).toMatchObject([
      { code: 'embedded-ledger' },
      { code: 'schema-too-old', fix: expect.stringContaining('migrate') },
    ]);
  });

  it('is weak with the schema of a later release, even if the worker will migrate', async () => {
    const later = unmigratedLedger();
    await later.migrate();
    await later.query(`update ${later.schema}.migrations set version = version + 1000`);
    expect(await codesOf('ledger', {}, { ledger: later, migrate: true })).toEqual([
      'embedded-ledger',
      'schema-too-new',
    ]);
  });

  it('is weak if it cannot be reached, and the reason holds no password', async () => {
    const down = ledgerSaying(() => Promise.reject(new Error('No answer from postgres://app:hunter2@db.example')));
    const { weakLinks } = await linkOf('ledger', {}, down);
    expect(weakLinks).toMatchObject([{ code: 'ledger-unusable', problem: expect.stringContaining('No answer') }]);
    expect(weakLinks[0].problem).not.toContain('hunter2');
  });
});
