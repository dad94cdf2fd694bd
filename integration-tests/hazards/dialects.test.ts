import { brotliCompressSync, deflateSync } from 'node:zlib';
import { jsonCodec } from 'quittance';
import { test } from 'vitest';
import { adapterNames, fixturesOf } from '../brokers/index.ts';
import { insert, recordOrder } from './orders.ts';
import { Scene } from './scene.ts';

test.concurrent.for(adapterNames())(
  'on %s, dialects and compressed bodies are read from custody',
  async (adapter, context) => {
    const { expect } = context;
    const scene = await Scene.open(context);
    const queue = await scene.queueOn((await fixturesOf(adapter))[0]);
    // SQS carries only text.
    const encoding = adapter === 'sqs' ? 'base64' : undefined;
    const message = (body, headers = []) => ({
      body: Buffer.from(encoding ? Buffer.from(body).toString(encoding) : body),
      headers,
    });
    const declared = [adapter === 'amqp' ? 'amqp-content-encoding' : 'content-encoding', 'br'];
    await queue.send([
      message('{"id":"a","total":1.000000000000000001}'),
      message('{"id":"a","total":1.000000000000000002}'),
      message(JSON.stringify({ schema: { type: 'string' }, payload: '{"id":"b","total":9007199254740993}' })),
      message('{"id":"c","total":NaN,"id":"c"}'),
      message(deflateSync('{"id":"d","total":4}')),
      message(brotliCompressSync('{"id":"e","total":5}'), [declared]),
    ]);
    const codec = jsonCodec({ encoding, nested: true, nonFinite: 'null', decimals: 'exact' });
    const run = ({ id, total }, { tx }) => insert(tx, `${id} ${total}`);
    await scene.consume(queue, { handler: recordOrder({ run }), codec, ackAfter: 'handoff' });

    await expect
      .poll(async () => (await scene.rows()).sort())
      .toEqual([expect.stringMatching(/^a 1\.0{17}[12]$/), 'b 9007199254740993', 'c null', 'd 4', 'e 5']);
    await expect.poll(() => scene.ledger.custody()).toMatchObject([{ cause: 'conflict', operation: { key: 'a' } }]);
  },
);
