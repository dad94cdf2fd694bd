// Only kafkajs's version number is replaced here. The other tests run on the release that is installed.

import { kafkaPublisher, kafkaSource } from 'quittance/kafka';
import { expect, test, vi } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };

vi.mock('kafkajs/package.json', () => ({ default: { version: '2.2.5' } }));

const supported = manifest.peerDependencies.kafkajs;
const message =
  `kafkajs 2.2.5 is installed, but quittance/kafka uses its internals and supports only ${supported}. ` +
  `Run: npm install --save-exact kafkajs@${supported}`;
const socketFactory = vi.fn();
const access = { brokers: ['kafka.invalid:9092'], socketFactory };

test('the peer range is the release that the tests run on', () => {
  expect(supported).toBe(manifest.devDependencies.kafkajs);
});

test('on another release of kafkajs, a source says what to install before it connects', async () => {
  const source = kafkaSource({ ...access, groupId: 'billing', topics: ['orders'] });
  const error = { name: 'QuittanceError', code: 'INVALID_OPTION', message };

  await expect(source.open(new AbortController().signal, { leaseMs: 30_000 })).rejects.toMatchObject(error);
  await expect(source.describe()).rejects.toMatchObject(error);
  expect(socketFactory).not.toHaveBeenCalled();
});

test('on another release of kafkajs, a publisher sends nothing, and its refusal is not permanent', async () => {
  const results = await kafkaPublisher(access).publish([{ id: 'a', destination: 'orders', body: null, headers: [] }]);

  expect(results).toEqual([{ status: 'refused', reason: message, permanent: false }]);
  expect(socketFactory).not.toHaveBeenCalled();
});
