import { checkCount, checkKeys, checkSyncFunction, checkText, invalidOption, kindOf } from '../options/check.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { FingerprintPolicy } from './policy.ts';

type FieldOf<Input> = unknown extends Input ? string : Input extends object ? keyof Input & string : never;

/** What makes two messages with one key the same request. A message that differs in it is a conflict. */
export interface FingerprintOptions<Input = unknown> {
  /** Raise it whenever `pick` changes, and move the old one to `previous`. Default 1. */
  readonly version?: number | undefined;
  /**
   * Top-level field names, or a function of the payload before the schema transforms it, which must not change its
   * argument. Default: all of it. With `[]`, no two objects conflict.
   *
   * The result is hashed with SHA-256 as RFC 8785 text. A `Date` counts as its ISO string, bytes as base64, and an
   * instance of a class as its `toJSON` or else its own fields. A value that JSON would lose, such as `NaN` or a `Map`,
   * makes the message `invalid`.
   */
  readonly pick?: readonly FieldOf<Input>[] | ((decoded: Input) => unknown) | undefined;
  /** The other versions that stored operations may have. */
  readonly previous?:
    | ReadonlyArray<{
        readonly version: number;
        readonly pick?: readonly string[] | ((decoded: Input) => unknown) | undefined;
      }>
    | undefined;
}

type Picker = (decoded: unknown) => unknown;
type PickOption = FingerprintOptions['pick'];

/** The largest Postgres `integer`. */
const MAX_VERSION = 2 ** 31 - 1;

export function resolveFingerprint(options: FingerprintOptions = {}): { policy: FingerprintPolicy; terms: Contract } {
  checkKeys('fingerprint', options, ['version', 'pick', 'previous']);
  const { version = 1, pick, previous = [] } = options;
  if (!Array.isArray(previous)) {
    throw invalidOption(`fingerprint.previous must be a list of { version, pick }, but it is ${kindOf(previous)}.`);
  }

  const picks = new Map<number, Picker>();
  const add = (where: string, entry: FingerprintOptions): Contract => {
    checkKeys(where, entry, ['version', 'pick']);
    const added = checkCount(`${where}.version`, entry.version, { max: MAX_VERSION });
    if (picks.has(added)) {
      throw invalidOption(`${where}.version (${added}) is used twice. Give each pick a version of its own.`);
    }
    picks.set(added, pickerOf(`${where}.pick`, entry.pick));
    return { version: added, pick: describe(entry.pick) };
  };
  const current = add('fingerprint', { version, pick });
  const others = previous.map((entry, index) => add(`fingerprint.previous[${index}]`, entry));
  return { policy: { version, picks }, terms: { ...current, previous: others } };
}

function pickerOf(option: string, pick: PickOption): Picker {
  if (pick === undefined) return (decoded) => decoded;
  if (typeof pick === 'function') {
    checkSyncFunction(option, pick);
    return pick;
  }
  if (!Array.isArray(pick)) {
    throw invalidOption(`${option} must be a list of field names or a function, but it is ${kindOf(pick)}.`);
  }
  const names = pick.map((name, index) => checkText(`${option}[${index}]`, name));
  return (decoded) => {
    if (typeof decoded !== 'object' || decoded === null || Array.isArray(decoded)) {
      throw new TypeError(`${option} names fields, but the payload is ${kindOf(decoded)}.`);
    }
    const present = names.filter((name) => Object.hasOwn(decoded, name));
    return Object.fromEntries(present.map((name) => [name, Reflect.get(decoded, name)]));
  };
}

function describe(pick: PickOption): string | string[] {
  if (pick === undefined) return 'all';
  return typeof pick === 'function' ? 'function' : pick.toSorted();
}
