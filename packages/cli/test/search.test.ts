import { confirmed, external, handled, notApplied, PermanentError, pending, reproducible } from 'quittance';
import { expect, it } from 'vitest';
import { visit } from '../../console/test/visitor.ts';
import { BY, charging, provider } from '../../core/test/effects/provider.ts';
import { openShop } from '../../core/test/worker/shop.ts';
import { commandsOn } from './terminal.ts';

const foundBy =
  (ledger) =>
  async (text, options = {}) =>
    (await ledger.search(text, options)).operations.map(({ key, matched }) => `${key} ${matched}`);

async function sendEach(shop, ...bodies) {
  for (const body of bodies) {
    shop.send(body);
    await shop.drained();
  }
}

it('finds an operation by its key, or the start or end of it in any case, and the exact match first', async () => {
  const shop = await openShop();
  await shop.start();
  const keys = ['order-51', 'order-510', 'order-151', 'Order-51', 'ÉTÉ-%_\\', ' spaced '];
  await sendEach(shop, ...keys.map((id) => ({ id })));
  const found = foundBy(shop.ledger);
  expect(await found(' order-51\r\n')).toEqual(['order-51 key', 'Order-51 key-in-another-case', 'order-510 key-part']);
  expect(await found('51')).toEqual(['Order-51 key-part', 'order-51 key-part', 'order-151 key-part']);
  expect(await found('DER-151')).toEqual(['order-151 key-part']);
  for (const text of ['été', 'é-%_\\']) expect(await found(text)).toEqual(['ÉTÉ-%_\\ key-part']);
  expect(await found(' spaced ')).toEqual([' spaced  key']);
  for (const text of ['%', 'order_51', "'; --", 'a\0']) expect(await found(text)).toEqual([]);
  expect(await found('order', { workflow: 'another' })).toEqual([]);
  expect(await shop.ledger.search('order', { limit: 2 })).toMatchObject({ operations: { length: 2 }, more: true });
  for (const text of [' ', 'x'.repeat(2049), 51]) await expect(shop.ledger.search(text)).rejects.toThrow(/1 to 2048/);
});

it('finds an operation by any id that it has had, and a message that has no operation', async () => {
  const shop = await openShop();
  const answers = { a: confirmed('ch_40'), b: pending('pi_7', { within: '1h' }) };
  const render = reproducible({
    workflow: 'render',
    key: ({ id }) => id,
    run: ({ id }) => `s3://${id}.pdf`,
    validate: () => true,
  });
  await shop.start([charging({ attempt: ({ id }) => answers[id] }), render]);
  await sendEach(shop, { id: 'a' }, { id: 'a' }, { id: 'b' }, { id: 'c' }, '{ not JSON');
  const charged = await shop.inspect('a');
  await shop.ledger.resolve({ workflow: 'record', key: 'c' }, { outcome: 'happened', effectId: 'ch_41', ...BY });
  const found = foundBy(shop.ledger);
  const ids = { CH_40: 'a effect-id', pi_7: 'b effect-id', ch_41: 'c effect-id', 's3://a.pdf': 'a effect-id' };
  for (const [text, hit] of Object.entries(ids)) expect(await found(text)).toEqual([hit]);
  expect(await found(charged.calls[0].providerKey.toUpperCase())).toEqual(['a provider-key']);
  expect(charged.deliveries).toHaveLength(2);
  for (const { messageId } of charged.deliveries)
    expect((await found(messageId)).slice(0, 2)).toEqual(['a message-id', 'a message-id']);
  const [malformed] = await shop.ledger.custody({ cause: 'malformed' });
  expect((await shop.ledger.search(malformed.messageId)).messages).toEqual([malformed]);
  expect(await shop.ledger['~store'].operating.withEffect(' ch_41')).toEqual([{ workflow: 'record', key: 'c' }]);
});

it('never lets no result read as no effect, and says what became of a key that has left a trace', async () => {
  const shop = await openShop();
  await shop.start();
  await sendEach(shop, { id: 'old' }, { id: 'gone' });
  await expect.poll(() => shop.stateOf('gone')).toBe('acknowledged');
  await shop.ledger.erase({ keys: ['gone'], workflow: 'record' }, BY);
  await shop.ledger.import({ workflow: 'record', keys: ['theirs'] }, BY);
  await shop.ledger.query(`update ${shop.ledger.schema}.operations set retained_until = now()`);
  await shop.ledger.prune();
  const [{ run, json }, { open }] = [commandsOn(shop), await visit(shop.ledger)];
  const said = {
    old: /pruned.*may well have been done/,
    gone: /was erased/,
    theirs: /was imported/,
    never: /Not known.*does not show/,
  };
  for (const [key, words] of Object.entries(said)) {
    expect(await run('search', key)).toMatchObject({
      code: key === 'never' ? 3 : 0,
      out: expect.stringMatching(words),
    });
    expect((await open(`/operations?key=${key}`)).text).toMatch(words);
  }
  expect(await json('search', 'old')).toMatchObject({
    operations: [],
    traces: [{ workflow: 'record', trace: 'pruned' }],
  });
});

it('opens with a plain answer, and links a separate run both ways', async () => {
  const shop = await openShop();
  await shop.start(charging({ effect: 'charged', attempt: provider().attempt }));
  await sendEach(shop, { id: 'a', total: 1 }, { id: 'a', total: 2 });
  const [{ run, json }, { open }] = [commandsOn(shop), await visit(shop.ledger)];
  expect((await run('search', 'ch_1')).out).toMatch(
    /^Charged: ch_1, at \d\d:\d\d UTC.*\n.*"a".*\n.*a different payload/,
  );
  expect((await open('/operation?workflow=record&key=%00')).status).toBe(404);
  const conflicted = await open('/operation?workflow=record&key=a');
  expect(conflicted.text).toMatch(/^record a conflicting Charged: ch_1/);
  expect(conflicted.html).not.toMatch(/(badge|answer) good/);

  const [conflict] = await shop.ledger.custody();
  await shop.ledger.redrive(conflict, { ...BY, separately: true });
  await expect.poll(shop.causes).toEqual([]);
  const { related } = await json('explain', 'record', 'a');
  expect(related).toMatchObject([{ relation: 'separate-run', answer: { verdict: 'done' } }]);
  const first = await open('/operation?workflow=record&key=a');
  for (const text of [first.text, (await run('explain', 'record', 'a')).out]) {
    expect(text).toMatch(/Charged: ch_1.*was run separately.*Charged: ch_2/s);
    expect(text).not.toContain('not run,');
  }
  const second = await open(first.link(related[0].key));
  expect(second.text).toMatch(/Charged: ch_2.*run separately, beside.*Charged: ch_1/);
  expect(second.link('a')).toBe('/operation?workflow=record&key=a');
});

it('gives no plain yes for a message whose payload never ran', async () => {
  const shop = await openShop();
  const attempt = ({ id, total }) => (total < 0 ? notApplied('declined', { retry: false }) : confirmed(`ch_${id}`));
  await shop.start(charging({ effect: 'charged', attempt }));
  await sendEach(shop, { id: 'a', total: 1 }, { id: 'a', total: 2 }, { id: 'b', total: -1 }, { id: 'b', total: 1 });
  const [discarded, replaced, corrected] = await shop.ledger.custody();
  await shop.ledger.discard(discarded, BY);
  await shop.ledger['~store'].operating.replace(corrected, BY);
  await expect.poll(shop.causes).toEqual([]);
  const { run } = commandsOn(shop);
  expect((await run('search', discarded.messageId)).out).toMatch(/^Charged: ch_a.*answer is not about it/s);
  expect((await run('search', replaced.messageId)).out).toMatch(
    /^Charged: ch_b.*"on-call" replaced its first payload/s,
  );
});

it('links the steps of a list, whatever their keys, and says what a later one means for an earlier', async () => {
  const shop = await openShop();
  const charge = external({
    workflow: 'charge',
    key: ({ id }) => `pay-${id}`,
    attempt: ({ id }) =>
      id === 'a' ? notApplied('declined', { retry: false }) : Promise.reject(new Error('timed out')),
    onFailure: () => handled('cancelled'),
  });
  await shop.start([shop.handler(), charge]);
  await sendEach(shop, { id: 'a' }, { id: 'b' });
  const { run, json } = commandsOn(shop);
  await expect.poll(async () => (await run('explain', 'record', 'a')).out).toContain('was settled as compensated');
  const { out } = await run('explain', 'record', 'a');
  expect(out).toMatch(/^Done: committed.*\n.*"pay-a", failed and was compensated/);
  expect(out).not.toMatch(/acknowledg/);
  expect(await json('explain', 'charge', 'pay-a')).toMatchObject({
    answer: { verdict: 'not-done' },
    related: [{ relation: 'earlier-step', workflow: 'record', key: 'a' }],
  });
  expect((await run('search', 'Y-A')).out).toMatch(/^No key is exactly "Y-A".*\n\nNot done: .*compensated/);
  expect((await json('explain', 'charge', 'pay-b')).answer.verdict).toBe('not-known');
  expect((await json('explain', 'record', 'b')).statement.next[0]).toMatch(/later step charge "pay-b": A person/);
});

it("takes who acts next from the ledger's present state", async () => {
  const shop = await openShop();
  const attempt = ({ id }) =>
    id === 'declined' ? notApplied('no', { retry: false }) : Promise.reject(new PermanentError('lost'));
  const worker = await shop.start(charging({ attempt }));
  await sendEach(shop, { id: 'declined' }, { id: 'given-up' }, { id: 'resolved' });
  const { json } = commandsOn(shop);
  const next = async (key) => (await json('explain', 'record', key)).statement.next.join('\n');
  await shop.ledger.pause({ workflow: 'record' }, BY);
  await worker.stop();

  await shop.ledger.discardAll({ key: 'declined' }, BY);
  expect(await next('declined')).toMatch(/^Nobody, since "on-call" discarded its message/);
  await shop.ledger.resolve({ workflow: 'record', key: 'given-up' }, { outcome: 'abandoned', ...BY });
  expect(await next('given-up')).toMatch(/^No worker will run it again, since "on-call" gave it up/);
  expect((await json('explain', 'record', 'given-up')).answer.verdict).toBe('not-known');

  await shop.ledger.resolve({ workflow: 'record', key: 'resolved' }, { outcome: 'happened', effectId: 'ch_9', ...BY });
  expect(await next('resolved')).toMatch(/^A person: .* is unserved/);
  await shop.start(charging({ attempt }));
  expect(await next('resolved')).toMatch(/^A person, by resuming the workflow "record", which "on-call" paused[^\n]*$/);
  expect((await json('explain', 'record', 'resolved')).answer).toMatchObject({
    headline: expect.stringMatching(/^Done: ch_9, as a person said/),
    cautions: ['Its local record is not written yet.'],
  });
});

it('does not call an effect done that a rebuild has removed', async () => {
  const shop = await openShop();
  const worker = await shop.start();
  await sendEach(shop, { id: 'a' });
  await worker.stop();
  const { run } = commandsOn(shop);
  await shop.ledger.rebuild({ workflows: ['record'], reset: 'delete from orders' }, BY);
  expect((await run('explain', 'record', 'a')).out).toMatch(/^Not done: a rebuild.*Whoever is rebuilding/s);
  await shop.ledger.finishRebuild({ workflows: ['record'] }, BY);
  expect((await run('explain', 'record', 'a')).out).toMatch(/^Not done: a rebuild.*finished without it/s);
});
