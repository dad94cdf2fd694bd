import { inject, onTestFinished } from 'vitest';
import type { Address, Instance } from './definition.ts';
import { Fleet } from './fleet.ts';

function fleetOfThisRun(): Fleet {
  const directory = inject('fleetDirectory');
  if (!directory) throw new Error('This test needs servers. Run it with `pnpm test:brokers`.');
  return new Fleet(directory);
}

/** A server that all tests share: the one from `brokers up`, or else one that lasts as long as this run. */
export function server(name: string): Promise<Address> {
  return (Fleet.standing.has(name) ? Fleet.standing : fleetOfThisRun()).shared(name);
}

/** A server that the current test may restart, kill or freeze. It is removed when the test ends. */
export function privateServer(name: string): Promise<Instance> {
  return forThisTest(fleetOfThisRun().private(name));
}

/** A private server that is a process of this machine in either mode. `seed` fills its data before it starts. */
export function nativeServer(name: string, seed?: (directory: string) => Promise<void>): Promise<Instance> {
  return forThisTest(fleetOfThisRun().native(name, seed));
}

function forThisTest(starting: Promise<Instance>): Promise<Instance> {
  onTestFinished(async () => (await starting).remove());
  return starting;
}
