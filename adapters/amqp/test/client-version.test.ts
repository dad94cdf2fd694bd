// This rhea has another version number and lacks its reader. The other tests run on the release that is installed.

import { amqpSource } from 'quittance/amqp';
import { expect, test, vi } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { scriptedPeer } from './scripted-peer.ts';

vi.mock('rhea/package.json', () => ({ default: { version: '3.0.6' } }));
vi.mock('rhea', async (original) => ({ default: Object.create((await original()).default, { types: { value: {} } }) }));

const supported = manifest.peerDependencies.rhea;
const message =
  `rhea 3.0.6 is installed, but quittance/amqp uses its internals and supports only ${supported}. ` +
  `Run: npm install --save-exact rhea@${supported}`;

test('the peer range is the release that the tests run on', () => {
  expect(supported).toBe(manifest.devDependencies.rhea);
});

test('on another release of rhea, a source says what to install', async () => {
  const peer = await scriptedPeer();
  const error = { name: 'QuittanceError', code: 'INVALID_OPTION', message };

  await expect(peer.open()).rejects.toMatchObject(error);
  await expect(amqpSource({ url: peer.url, address: 'orders' }).describe()).rejects.toMatchObject(error);
  expect(peer.senders).toEqual([]);
});

test('on another release of rhea, a publisher sends nothing, and its refusal is not permanent', async () => {
  const peer = await scriptedPeer();

  const results = await peer.publisher().publish([{ id: 'a', destination: 'orders', body: null, headers: [] }]);

  expect(results).toEqual([{ status: 'refused', reason: message, permanent: false }]);
  expect(peer.receivers).toEqual([]);
});
