import { splitLines } from '@quittance/cli';
import { expect, it } from 'vitest';
import { inMemory } from '../../examples/orders/demo/broker.ts';
import { runDemo } from '../../examples/orders/demo/demo.ts';
import { GROUP } from '../../examples/orders/demo/troubles.ts';
import { paymentProvider } from '../../examples/orders/src/payment-provider.ts';
import { visit } from '../../packages/console/test/visitor.ts';
import { freshLedger } from '../../packages/postgres/test/fresh-ledger.ts';

it("every kind of decision can be made in the demo's console, and finishes", async () => {
  const ledger = await freshLedger();
  const printed: string[] = [];
  const { open, submit } = await visit(ledger, { showBodies: true });
  const press = async (path: string, button: string, fields = {}) =>
    expect(await submit((await open(path)).form(button), fields), `${button} at ${path}`).toMatchObject({
      status: 200,
    });
  const charge = (key: string) => `/operation?workflow=charge-card&key=${key}`;
  const message = async (filter: object) => `/message?id=${(await ledger.custody(filter))[0].custodyId}`;
  const paid = async (like: string) =>
    (await ledger.query('select order_id from payments where order_id like $1', [like])).rows.map(
      (row) => row.order_id,
    );
  const consumerState = async () => (await ledger.status()).workers.at(-1).consumers[0].state;

  async function decideAll() {
    const [, effectId] = /try-happened.* as (ch_\d+)/.exec(printed.join('\n'));
    await press(charge('try-happened'), 'Resolve', { outcome: 'happened', effectId });
    await press(charge('try-not-happened'), 'Resolve', { outcome: 'not-happened' });
    await press(charge('try-new-key'), 'Resolve', { outcome: 'new-key' });
    await press(charge('try-abandon'), 'Resolve', { outcome: 'abandoned' });
    await press(charge('try-redrive'), 'Redrive');
    await press(await message({ key: 'try-discard' }), 'Discard');
    await press(await message({ key: 'try-edit' }), 'Edit', { body: '{"id":"try-edit","total":5}' });
    await press(await message({ key: 'try-replace', cause: 'conflict' }), 'Replace the failure');
    for (const workflow of ['record-order', 'charge-card']) {
      const conflict = { workflow, key: 'try-separately', needsPerson: true };
      await expect.poll(() => ledger.custody(conflict)).toHaveLength(1);
      await press(await message(conflict), 'Run separately');
    }
    await press(await message({ cause: 'retention-gap' }), 'Done already');
    await press(await message({ key: 'try-run-now' }), 'Run now');
    await press('/waiting?cause=blocked', 'Send again');
    await press('/waiting?cause=contradiction', 'Dismiss');
    await press((await open('/failures?error=stock')).link('Redrive all…'), `Redrive ${GROUP.length} messages`);
    await expect.poll(() => ledger.custody()).toMatchObject([{ cause: 'terminal-failure' }]);
    await press(charge('try-abandon'), 'Discard');

    expect(await ledger.custody()).toEqual([]);
    await expect.poll(async () => (await ledger.status()).needsPerson).toEqual([]);
    await expect
      .poll(async () => (await ledger.inspect({ workflow: 'charge-card', key: 'try-outbox' })).publications)
      .toMatchObject([{ state: 'published' }]);
    const once = [
      'happened',
      'not-happened',
      'new-key',
      'redrive',
      'edit',
      'replace',
      'gap',
      'run-now',
      'outbox',
      'dismiss',
    ];
    const expected = [
      ...[...once, 'separately', 'separately'].map((name) => `try-${name}`),
      ...GROUP.map(({ id }) => id),
    ];
    expect((await paid('try-%')).sort()).toEqual(expected.sort());

    await submit('/pause?workflow=charge-card');
    await expect.poll(consumerState).toBe('paused');
    const before = (await paid('new-%')).length;
    await press('/', 'Resume');
    await expect.poll(async () => (await paid('new-%')).length).toBeGreaterThan(before);
  }

  const lines = splitLines(Buffer.from('{"id":"a","total":1}'));
  const demo = { lines, ledger, broker: inMemory(), connect: paymentProvider, afterwards: decideAll };
  expect(await runDemo({ ...demo, print: (line) => printed.push(line) })).toBe(0);
});
