import { readFileSync } from 'node:fs';
import { confirmed, createWorker, external, PermanentError, transactional } from 'quittance';
import { expect, it } from 'vitest';
import { fileOf, moduleOf, quittance, WHY } from '../../packages/cli/test/terminal.ts';
import { visit } from '../../packages/console/test/visitor.ts';
import { byTenant, decision, Estate, INSERT, idsOf, recordOrder } from './estate.ts';

/**
 * Three shards and a worker. An order's tenant and shard are the first letter of its id. One whose id has `bad` fails until
 * `mend`, the charge of one that has `lost` gets no answer, and one that has `mail` leaves a blocked outbox entry.
 */
async function incident() {
  const estate = await Estate.open('abc');
  let isMended = false;
  const record = transactional({
    workflow: 'record',
    ...byTenant,
    async run(order, { tx, outbox }) {
      if (order.id.includes('bad') && !isMended) throw new PermanentError('The price list is missing.');
      await tx.query(INSERT, [order.id]);
      if (order.id.includes('mail')) await outbox.add('mail', { body: order });
    },
  });
  const charge = external({
    workflow: 'charge',
    ...byTenant,
    attempt: async ({ id }) => (id.includes('lost') ? Promise.reject(new Error('timed out')) : confirmed(`ch_${id}`)),
  });
  const refusing = { ...estate.broker.publisher(), publish: refuse };
  const options = { handler: [record, charge], destinations: { mail: refusing } };
  const worker = await estate.start(options);
  const consumers = [{ source: estate.broker.source('orders'), handler: options.handler }];
  const file = moduleOf(() => createWorker({ ledger: estate.ledger(), consumers, logger: false }));
  const run = (...args) => quittance(...args, '--worker', file);
  return {
    estate,
    worker,
    file,
    run,
    mend() {
      isMended = true;
    },
    async send(...ids) {
      for (const id of ids) {
        estate.send(id.charAt(0), id);
        await estate.broker.drained('orders');
      }
    },
    async json(...args) {
      const { code, out, err } = await run(...args, '--json');
      expect({ code, err: code === 0 ? '' : err }).toEqual({ code: 0, err: '' });
      return JSON.parse(out);
    },
  };
}

async function refuse(messages) {
  return messages.map(() => ({ status: 'refused', reason: 'There is no such topic.', permanent: true }));
}

const keysOf = (items) => items.map((item) => (item.operation ?? item).key);

/** Every item of a list, two at a time. */
async function paged(read, afterOf) {
  const items = [];
  for (
    let page = await read({ limit: 2 });
    page.length > 0;
    page = await read({ limit: 2, after: afterOf(page.at(-1)) })
  )
    items.push(...page);
  return items;
}

it('lists and counts three shards as one ledger, and acts on the row that an id names', async () => {
  const { estate, send, run, json, mend } = await incident();
  const bad = ['b-bad-1', 'a-bad-2', 'a-bad-3', 'c-bad-4', 'b-bad-5', 'a-bad-6', 'c-bad-7'];
  const mail = ['c-mail-1', 'a-mail-2', 'c-mail-3', 'b-mail-4'];
  await send(...bad, ...mail);
  const ledger = estate.ledger();

  for (const after of ['cursor', 'custodyId'])
    expect(
      keysOf(
        await paged(
          (page) => ledger.custody(page),
          (item) => item[after],
        ),
      ),
    ).toEqual(bad);
  for (const after of ['cursor', 'id'])
    expect(
      keysOf(
        await paged(
          (page) => ledger.outbox(page),
          (item) => item[after],
        ),
      ),
    ).toEqual(mail);
  const operations = await paged(
    (page) => ledger.list({ workflow: 'record', ...page }),
    (item) => item.cursor,
  );
  expect(keysOf(operations)).toEqual([...bad, ...mail].reverse());
  const { next } = await json('list', 'custody', '--limit', '3');
  expect(keysOf((await json('list', 'custody', '--after', next)).items)).toEqual(bad.slice(3));
  expect((await run('list', 'custody', '--csv')).out.trim().split('\n')).toHaveLength(bad.length + 1);

  await expect.poll(() => ledger.outbox({ state: 'blocked' })).toHaveLength(4);
  expect(await json('status')).toMatchObject({
    workflows: [{ workflow: 'charge' }, { workflow: 'record', counts: { 'terminal-failure': 7 } }],
    needsPerson: [
      { cause: 'terminal-failure', count: 7 },
      { cause: 'blocked', count: 4 },
    ],
    outbox: [{ destination: 'mail', blocked: 4 }],
    workers: [{ pid: process.pid }],
  });
  const { groups } = await json('failures');
  expect(groups).toMatchObject([{ count: 7, trend: [...Array(23).fill(0), 7] }]);
  expect(keysOf((await json('search', 'CH_b-mail-4')).operations)).toEqual(['b-mail-4']);
  expect((await run('explain', 'record', 'c-bad-4', '--tenant', 'c')).out).toMatch(/on the shard c/);

  // Each shard has a row 1.
  expect(await run('discard', '--id', '1', ...WHY)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/name of its shard/),
  });
  expect(await json('discard', '--id', 'c:1,a:2', ...WHY)).toMatchObject({ done: 2 });
  expect(await json('discard', '--entry', (await ledger.outbox())[3].id, ...WHY)).toMatchObject({ done: 1 });
  expect(keysOf(await ledger.outbox())).toEqual(mail.slice(0, 3));
  const left = bad.filter((id) => !['c-bad-4', 'a-bad-3'].includes(id));
  expect(keysOf(await ledger.custody())).toEqual(left);
  expect((await run('discard', '--id', 'c:1', ...WHY)).err).toMatch(/Already done by on-call/);
  expect(keysOf(await ledger.custody({ after: 'a:2' }))).toEqual(['b-bad-5', 'a-bad-6', 'c-bad-7']);
  const actions = await paged(
    (page) => ledger.actions(page),
    (item) => item.id,
  );
  expect(actions.map(({ shard }) => shard).sort()).toEqual(['a', 'b', 'c']);
  expect((await json('activity', '--id', 'a:2')).items).toMatchObject([{ messages: [{ custodyId: 'a:2' }] }]);

  expect(await ledger.preview({}, { action: 'redrive', limit: 2 })).toMatchObject({ matched: 2, limited: true });
  const dry = await json('redrive', '--group', groups[0].id, '--dry-run');
  await send('a-bad-late');
  mend();
  const redrive = ['redrive', '--group', groups[0].id, '--preview', dry.preview, ...WHY];
  expect(await json(...redrive)).toMatchObject({ matched: 5, done: 5 });
  expect((await run(...redrive)).err).toMatch(/Already done/);
  await estate.settled('a terminal-failure');
  expect((await estate.orders('b')).sort()).toEqual(['b-bad-1', 'b-bad-5', 'b-mail-4']);
});

it('corrects, resolves, imports, moves, erases, rebuilds and returns on the right shards', async () => {
  const { estate, worker, send, run, json, file } = await incident();
  await send('a-ok', 'b-ok', 'c-ok', 'b-lost', 'c-lost', 'c-bad');
  estate.broker.send('orders', 'not JSON');
  await estate.settled('a malformed', 'b indeterminate', 'c indeterminate', 'c terminal-failure');
  const ledger = estate.ledger();

  expect((await run('erase', '--tenant', 'c', '--all', ...WHY)).err).toMatch(
    /Nothing was erased, because work is open/,
  );
  const output = `${fileOf('body', '')}.json`;
  await json('export', 'c:2', '--output', output, '--show-bodies');
  expect(JSON.parse(readFileSync(output, 'utf8'))).toEqual({ id: 'c-bad', tenant: 'c' });
  expect((await run('show', 'a:1', '--show-bodies')).out).toContain('not JSON');
  const edited = fileOf('body.json', JSON.stringify({ id: 'b-edited', tenant: 'b' }));
  await json('edit', 'a:1', '--input', edited, '--show-bodies', ...WHY);
  await json('resolve', 'charge', 'b-lost', '--tenant', 'b', '--happened', 'ch_1', ...WHY);
  await ledger.complete({ workflow: 'charge', key: 'c-lost', tenant: 'c' }, confirmed('ch_2'));
  await estate.settled('c terminal-failure');
  expect(await estate.orders('b')).toEqual(['b-ok', 'b-lost', 'b-edited']);
  estate.broker.send('orders', { id: 'c-bad', tenant: 'c', price: 1 });
  await estate.settled('c terminal-failure', 'c conflict');
  expect(await json('replace', 'c:3', ...WHY)).toMatchObject({ custodyId: expect.stringMatching(/^c:/) });
  await estate.settled('c terminal-failure');

  const keys = [...'abc'].flatMap((tenant) => idsOf(`${tenant}-old`, 1_500).map((key) => `${key},${tenant}`));
  const csv = fileOf('keys.csv', ['key,tenant', ...keys].join('\n'));
  const from = ['--column', 'key', '--tenant-column', 'tenant', ...WHY];
  expect(await json('import', 'record', 'charge', '--file', csv, ...from)).toMatchObject({
    matched: 4_500,
    done: 9_000,
  });
  const query = "select id || '-copy' as key, left(id, 1) as tenant from orders where id like '%-ok'";
  expect(await json('import', 'record', '--query', query, ...from)).toMatchObject({ done: 3 });
  await send('b-old-007');
  expect(await estate.orders('b')).not.toContain('b-old-007');

  const across = await run('move', 'record', 'c-bad', '--tenant', 'c', '--to-tenant', 'a2', ...WHY);
  expect(across).toMatchObject({ code: 1, err: expect.stringMatching(/Nothing was moved.* shard c.* on a/) });
  expect(
    await json('move', 'record', 'c-ok', '--tenant', 'c', '--to-tenant', 'c2', '--finished', ...WHY),
  ).toMatchObject({ done: 1 });
  expect(await json('erase', 'b-ok', '--tenant', 'b', ...WHY)).toMatchObject({ done: 2 });
  expect((await run('explain', 'record', 'b-ok', '--tenant', 'b')).err).toMatch(/erased/);
  expect(await json('prune', ...WHY)).toMatchObject({ done: 0 });

  const since = new Date(Date.now() - 1_000).toISOString();
  expect(await json('declare-loss', '--since', since, '--shard', 'b', ...WHY)).toMatchObject({ id: 'b:loss-1' });
  expect((await json('list', 'incidents')).items).toMatchObject([{ id: 'b:loss-1' }]);
  expect((await run('dismiss', 'a:loss-1', ...WHY)).code).toBe(3);
  expect((await run('dismiss', 'b:loss-1', ...WHY)).out).toContain('--nothing-lost');

  await worker.stop();
  await json('rebuild', 'record', '--reset', 'truncate orders', ...WHY);
  expect(await Promise.all([...'abc'].map((name) => estate.orders(name)))).toEqual([[], [], []]);
  expect((await json('status')).rebuilds).toHaveLength(1);
  await json('rebuild', 'record', '--finish', ...WHY);
  expect((await quittance('return', file, ...WHY)).out).toMatch(/1 message returned, of 1/);
  expect(await estate.custody()).toEqual([]);
});

it('names a shard that is down, and claims nothing for it', async () => {
  const { estate, send, run, json, file, mend } = await incident();
  await send('a-bad', 'b-bad', 'c-bad', 'b-ok');
  const ledger = estate.ledger();
  const { token } = await ledger.preview({}, { action: 'discard' });
  await estate.site('b').link.refuse();
  const incomplete = { code: 1, err: expect.stringMatching(/Shard b: The ledger is unavailable/) };

  const status = await run('status', '--max-wait', '1h');
  expect(status).toMatchObject(incomplete);
  expect(status.out).toMatch(/^This leaves out the shard b\..*terminal-failure +2\+.*shard-down/s);
  const waiting = await run('list', 'waiting', '--json');
  expect(waiting).toMatchObject(incomplete);
  expect(JSON.parse(waiting.out)).toMatchObject({
    items: [{ custodyId: 'a:1' }, { custodyId: 'c:1' }],
    missingShards: [{ shard: 'b' }],
  });
  for (const args of [
    ['search', 'b-ok'],
    ['failures'],
    ['activity'],
    ['list', 'incidents'],
    ['list', 'outbox', '--csv'],
    ['explain', 'record', 'b-ok', '--tenant', 'b'],
    ['show', 'b:1'],
    ['redrive', '--dry-run'],
    ['discard', '--id', 'b:1', ...WHY],
    ['discard', '--entry', '00000000-0000-0000-0000-000000000000', ...WHY],
    ['discard', '--preview', token, ...WHY],
    ['erase', 'a-other', '--tenant', 'a', ...WHY],
    ['move', 'record', '--to-workflow', 'other', ...WHY],
    ['migrate'],
  ]) {
    expect(await run(...args), args.join(' ')).toMatchObject(incomplete);
  }
  expect(await estate.custody()).toHaveLength(3);
  await expect(ledger.custody()).rejects.toMatchObject({ code: 'LEDGER_UNAVAILABLE' });
  await expect(
    ledger.complete({ workflow: 'charge', key: 'none', tenant: 'a' }, confirmed('ch')),
  ).rejects.toMatchObject({ code: 'NOT_FOUND' });
  expect(await quittance('doctor', file)).toMatchObject({
    code: 5,
    out: expect.stringMatching(/On the shards a and c.*shard-unusable\): Shard b/s),
  });

  // The other shards' tenants are served as ever.
  mend();
  expect(await json('redrive', 'record', 'a-bad', '--tenant', 'a', ...WHY)).toMatchObject({ done: 1 });
  expect((await run('redrive', '--all', ...WHY)).err).toMatch(
    /done on the shards a \(0 changed\) and c \(1 changed\)\. It was not done on the shard b\./,
  );
  expect((await run('pause', 'record', ...WHY)).err).toMatch(
    /done on the shards a and c\. It was not done on the shard b\./,
  );
  expect(await run('resume', 'record', ...WHY)).toMatchObject(incomplete);

  // It may have an open call on its own shard.
  await send('b-waits');
  const [parked] = JSON.parse((await run('list', 'custody', '--cause', 'shard-down', '--json')).out).items;
  expect(await ledger.discard(parked, decision)).toBe(false);

  await estate.site('b').link.heal();
  estate.site('c').link.silence();
  expect((await ledger.status()).missingShards).toMatchObject([
    { shard: 'c', reason: expect.stringMatching(/within 5s/) },
  ]);
});

it('does not take one shard, or the wrong databases, for the ledger', async () => {
  const { estate, send } = await incident();
  await send('b-bad');
  const alone = ['--database-url', estate.site('a').database.url];
  expect(await quittance('status', '--max-wait', '1h', ...alone)).toMatchObject({
    code: 1,
    out: expect.stringMatching(/^This leaves out the shards b and c/),
  });
  expect(await quittance('explain', 'record', 'b-bad', '--tenant', 'b', ...alone)).toMatchObject({
    code: 1,
    err: expect.stringMatching(/not complete.*--worker/),
  });
  expect(await quittance('resume', 'record', ...WHY, ...alone)).toMatchObject({
    code: 2,
    err: expect.stringMatching(/one shard/),
  });

  const swapped = estate.ledger(undefined, { a: 'b', b: 'a', c: 'c' });
  await expect(swapped.discard({ custodyId: 'a:1' }, decision)).rejects.toThrow(/is the shard b/);
  expect((await estate.ledger(undefined, { a: 'a', c: 'c' }).status()).missingShards).toMatchObject([{ shard: 'b' }]);
  expect(await estate.custody()).toEqual(['b terminal-failure']);
});

it("finds a moved tenant's evidence where it was, and retires the shard that it has left", async () => {
  const { estate, worker, send } = await incident();
  await send('c-ok');
  await worker.stop();
  const on = (databases) => {
    const consumers = [{ source: estate.broker.source('orders'), handler: recordOrder }];
    const file = moduleOf(() => createWorker({ ledger: estate.ledger(() => 'a', databases), consumers }));
    return (...args) => quittance(...args, '--worker', file);
  };
  const [withC, withoutC] = [on({ a: 'a', b: 'b', c: 'c' }), on({ a: 'a', b: 'b' })];
  expect((await withoutC('retire', '--shard', 'c', '--shard-is-lost', ...WHY)).err).toMatch(/tenants are placed on it/);
  expect((await withC('place', '--tenant', 'c', ...WHY)).out).toMatch(/placed on its new shard/);
  expect((await withC('explain', 'record', 'c-ok', '--tenant', 'c')).out).toMatch(/on the shard c/);
  expect((await withoutC('status')).err).toMatch(/Shard c: It is not in `shards`/);
  expect((await withoutC('retire', '--shard', 'c', ...WHY)).err).toMatch(/its messages cannot be seen/);
  expect(await withC('retire', '--shard', 'c', ...WHY)).toMatchObject({ code: 0 });
  expect(await withoutC('status')).toMatchObject({ code: 0 });
});

it('shows and mends an incident in the console, with a shard down and with it back', async () => {
  const { estate, send, mend } = await incident();
  await send('a-bad', 'b-bad', 'c-bad', 'c-lost');
  const { open, submit } = await visit(estate.ledger(), { showBodies: true });
  await estate.site('b').link.refuse();
  for (const path of [
    '/',
    '/waiting',
    '/failures',
    '/failures/messages',
    '/operations',
    '/operations?key=b-bad',
    '/activity',
    '/message?id=a:1',
  ]) {
    const { status, text } = await open(path);
    expect({ path, status, text }).toMatchObject({
      status: 200,
      text: expect.stringMatching(/^This leaves out the shard b\./),
    });
    expect(text).not.toMatch(/all clear|Nothing needs a person/);
  }
  for (const path of ['/operation?workflow=record&key=b-bad&tenant=b', '/message?id=b:1', '/list.csv?of=failed'])
    expect({ path, ...(await open(path)) }).toMatchObject({ status: 503, text: expect.stringContaining('Shard b') });
  const charge = await open('/operation?workflow=charge&key=c-lost&tenant=c');
  const resolved = await submit(charge.form('Resolve'), { outcome: 'happened', effectId: 'ch_9' });
  expect(resolved.text).toMatch(/Resolved as happened \(ch_9\) by ann/);

  await estate.site('b').link.heal();
  expect((await submit((await open('/message?id=a:1')).form('Discard'))).text).toMatch(/^Discarded by ann/);
  mend();
  const preview = await open('/bulk?do=redrive&cause=terminal-failure');
  const address = preview.form(preview.buttons[0]);
  await submit(address);
  await expect.poll(async () => (await open(address)).text).toMatch(/2 of 2/);
  await estate.settled();
  expect(await Promise.all([...'abc'].map((name) => estate.orders(name)))).toEqual([
    [],
    ['b-bad'],
    ['c-lost', 'c-bad'],
  ]);
  const paused = await submit('/pause?workflow=record');
  expect(paused.text).toMatch(/^Paused by ann/);
});
