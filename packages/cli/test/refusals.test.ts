import { expect, it } from 'vitest';
import { refusing } from '../../core/test/worker/refusing.ts';
import { openShop } from '../../core/test/worker/shop.ts';
import { commandsOn } from './terminal.ts';

it('fails status for a message that a refused statement keeps in custody', async () => {
  const shop = await openShop();
  await refusing(shop, 'insert on conflicts', 'true');
  for (const total of [1, 2]) shop.send({ id: 'b', total });
  await shop.start();
  await shop.drained();
  expect(await commandsOn(shop).run('status', '--max-wait', '1ms')).toMatchObject({
    code: 5,
    out: expect.stringContaining('quittance list waiting --cause overdue'),
  });
});
