// Only pg's version number is replaced here. The other tests run on the release that is installed.

import installed from 'pg/package.json' with { type: 'json' };
import { pgliteLedger } from 'quittance/pglite';
import { postgresLedger } from 'quittance/postgres';
import { beforeEach, expect, it, vi } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };

// These test files share their modules, so a mock of the module would reach the others.
beforeEach(() => {
  const version = vi.spyOn(installed, 'version', 'get').mockReturnValue('8.99.0');
  return () => version.mockRestore();
});

const { pg, 'pg-protocol': protocol } = manifest.dependencies;

it.each([
  ['postgresLedger', () => postgresLedger({ connectionString: 'postgres://127.0.0.1:1/db' })],
  ['pgliteLedger', () => pgliteLedger()],
])('%s refuses another release of pg, and names the exact ones that the package depends on', (_, make) => {
  const message = expect.stringContaining(
    `loaded pg 8.99.0, but it uses the internals of pg ${pg} and pg-protocol ${protocol} and supports only those`,
  );
  expect(make).toThrow(expect.objectContaining({ name: 'QuittanceError', code: 'INVALID_OPTION', message }));
});
