import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { Scene } from '../hazards/scene.ts';
import { EmulatorQueue } from '../pubsub/emulator.ts';
import { server } from '../servers/index.ts';
import { Gate, recordOrder, serve } from './shop.ts';

test("the emulator's pushes have one effect each, though one is refused at first and one is slow", async (context) => {
  const scene = await Scene.open(context);
  const gate = new Gate();
  const shops = new Set<string | undefined>();
  const handler = recordOrder((id, { shop }) => shops.add(shop) && id === 'slow' && gate.wait(id));
  let requests = 0;
  const { url } = await serve(scene, { format: 'pubsub', verify: () => ++requests > 1 }, { handler });
  const queue = new EmulatorQueue(await server('pubsub'), randomUUID());
  await queue.create({ pushConfig: { pushEndpoint: url }, ackDeadlineSeconds: 10 });
  scene.atEnd(() => queue.remove());

  const ids = ['o-1', 'o-2', 'o-1', 'slow'];
  await queue.send(ids.map((id) => ({ body: Buffer.from(JSON.stringify({ id })), headers: [['shop', 'größe']] })));
  await expect.poll(() => queue.backlog()).toBe(0);
  await expect.poll(() => scene.ledger.custody()).toMatchObject([{ operation: { key: 'slow' } }]);
  gate.open();
  await expect.poll(() => scene.ledger.custody()).toEqual([]);

  expect((await scene.rows()).sort()).toEqual(['o-1', 'o-2', 'slow']);
  expect(requests).toBeGreaterThan(ids.length);
  expect(shops).toEqual(new Set(['größe']));
  const [first] = (await scene.evidence('o-2'))?.deliveries ?? [];
  expect(first).toMatchObject({ messageId: expect.stringMatching(/^\d+$/), scope: { mode: 'Pub/Sub push' } });
});
