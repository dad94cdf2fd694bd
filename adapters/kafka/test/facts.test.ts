import { expect, it } from 'vitest';
import { readTopicFacts } from '../src/facts.ts';

// A stand-in for the cluster, since the local server has one node and so one replica.
it.each([
  ['2', []],
  ['1', ['one-replica-in-sync']],
])('judges three replicas with min.insync.replicas %s', async (least, codes) => {
  const cluster = { callAny: async () => new Map([['min.insync.replicas', least]]) };
  const { weakLinks } = await readTopicFacts(cluster, [{ topic: 'orders', partition: 0, replicas: 3 }]);
  expect(weakLinks.map(({ code }) => code)).toEqual(codes);
});
