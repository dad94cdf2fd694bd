import { expect, it } from 'vitest';
import { failingShop } from '../../core/test/worker/failing-shop.ts';
import { visit } from './visitor.ts';

it('keeps a refused reason, acts on the preview alone, and reads the result from the ledger', async () => {
  const { ledger, fail, keys } = await failingShop();
  await fail({ a: 'Down <b>1</b>', b: 'Down <b>2</b>' });
  const { open, submit } = await visit(ledger);
  const groups = await open('/failures');
  expect(groups.html).not.toContain('Down <b>');
  const preview = await open(groups.link('Discard all…'));
  const refused = await submit(preview.form('Discard 2 messages'), { by: ' ', reason: 'junk' });
  expect(refused).toMatchObject({ status: 400, html: expect.stringContaining('value="junk"') });

  await fail({ c: 'Down <b>3</b>' });
  for (const by of ['ann', 'bob'])
    expect((await submit(preview.form('Discard 2 messages'), { by })).text).toMatch(
      /^2 of 2 messages discarded\..* ann /,
    );
  expect(await keys()).toEqual(['c']);
  expect((await submit(refused.form('Discard 2 messages'))).text).toContain('Nothing was discarded');
});

it('refuses an empty selection and a bad filter, and offers no action when read-only', async () => {
  const { ledger, fail } = await failingShop();
  await fail({ a: 'Down' });
  const { open } = await visit(ledger, { readOnly: true });
  expect(await open('/bulk?do=discard&selected=yes')).toMatchObject({ status: 400 });
  const { text, html } = await open('/failures?since=yesterday');
  expect([text, html]).toEqual([expect.stringContaining('is no time'), expect.stringContaining('value="yesterday"')]);
  expect((await open('/failures/messages')).html).not.toMatch(/checkbox|Discard/);
  expect(await open('/bulk?do=redrive')).toMatchObject({ status: 200, buttons: [] });
});
