// Only Drizzle's version number is replaced here. The drivers' integration tests run on the release that is installed.

import { drizzleDriver } from 'quittance/drizzle';
import { expect, test, vi } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };

const installed = vi.hoisted(() => ({ npmVersion: '' }));
vi.mock('drizzle-orm/version', () => installed);

const supported = manifest.peerDependencies['drizzle-orm'];
const newest = manifest.devDependencies['drizzle-orm'];

test.for(['0.40.0', '0.44.10', newest])('a driver is made on Drizzle %s', (version) => {
  installed.npmVersion = version;

  expect(drizzleDriver().name).toBe('drizzle');
});

test.for(['0.5.0', '0.39.3', '0.45.10', '0.46.0', '1.0.0-beta.2'])(
  'on Drizzle %s it says what to install',
  (version) => {
    installed.npmVersion = version;

    expect(() => drizzleDriver()).toThrow(
      expect.objectContaining({
        name: 'QuittanceError',
        code: 'INVALID_OPTION',
        message:
          `drizzle-orm ${version} is installed, but quittance/drizzle uses its internals and supports only ` +
          `${supported}. Run: npm install --save-exact drizzle-orm@${newest}`,
      }),
    );
  },
);
