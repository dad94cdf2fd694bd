import { checkKeys, checkSyncFunction, checkText, invalidOption, kindOf, showAmount } from '../options/check.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { VersionPolicy } from './policy.ts';

type MessageVersion = string | number;

/** The versions of a message that a handler understands. `1` and `'1'` are the same version. */
export type AcceptsOptions =
  | readonly MessageVersion[]
  | {
      readonly versions: readonly MessageVersion[];
      /** Given the payload before the schema has checked it. Default: the header `version`, or else that field. */
      readonly read?: ((decoded: unknown, delivery: DeliveryInfo) => unknown) | undefined;
    };

const MAX_VERSION_BYTES = 128;

export function resolveAccepts(accepts: AcceptsOptions | undefined): {
  policy: VersionPolicy | undefined;
  terms: Contract | null;
} {
  if (accepts === undefined) return { policy: undefined, terms: null };
  if (typeof accepts !== 'object' || accepts === null || isList(accepts)) return resolve('accepts', accepts, undefined);
  checkKeys('accepts', accepts, ['versions', 'read']);
  if (accepts.read !== undefined) checkSyncFunction('accepts.read', accepts.read);
  return resolve('accepts.versions', accepts.versions, accepts.read);
}

function resolve(
  option: string,
  listed: unknown,
  read: VersionPolicy['read'] | undefined,
): { policy: VersionPolicy; terms: Contract } {
  if (!isList(listed) || listed.length === 0) {
    const found = isList(listed) ? 'empty' : kindOf(listed);
    throw invalidOption(`${option} must be a list of message versions, such as [1, 2], but it is ${found}.`);
  }
  const named = Array.from(listed, (version, index) => checkVersion(`${option}[${index}]`, version));
  const versions = [...new Set(named)].sort();
  return {
    policy: { versions, read: read ?? declaredVersion },
    terms: { versions, read: read === undefined ? 'version' : 'function' },
  };
}

function checkVersion(option: string, version: unknown): string {
  if (typeof version === 'string') return checkText(option, version, { maxBytes: MAX_VERSION_BYTES });
  if (Number.isFinite(version)) return String(version);
  throw invalidOption(`${option} must be a string or a finite number, but it is ${showAmount(version)}.`);
}

function declaredVersion(decoded: unknown, { headers }: DeliveryInfo): unknown {
  return headers.version || (decoded instanceof Object && 'version' in decoded ? decoded.version : undefined);
}

function isList(value: unknown): value is readonly unknown[] {
  return Array.isArray(value);
}
