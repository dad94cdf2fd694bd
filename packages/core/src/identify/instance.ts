/** What a class shows of where its instances keep their state. */
interface Traits {
  readonly hasPrivateFields: boolean;
  readonly hasGetters: boolean;
}

const traits = new WeakMap<object, Traits>();

/**
 * Whether an instance's own fields are all of its state, as in a record that a decoder has built. Where they are not,
 * two different payloads could get one fingerprint, and the second would be acknowledged as a duplicate.
 */
export function isRecord(value: object): value is Record<string, unknown> {
  // A `Map`, a `Promise`, an `Error` and their like have another tag.
  if (Object.prototype.toString.call(value) !== '[object Object]') return false;
  const fields = Object.keys(value).length;
  const { hasPrivateFields, hasGetters } = traitsOf(Object.getPrototypeOf(value));
  return !hasPrivateFields && (fields > 0 || !hasGetters) && Reflect.ownKeys(value).length === fields;
}

function traitsOf(prototype: object): Traits {
  const known = traits.get(prototype);
  if (known) return known;
  const parent: object | null = Object.getPrototypeOf(prototype);
  if (parent === null) return { hasPrivateFields: false, hasGetters: false };
  const inherited = traitsOf(parent);
  const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
  const found = {
    // Only the source of a class shows that it has any.
    hasPrivateFields: inherited.hasPrivateFields || String(prototype.constructor).includes('.#'),
    hasGetters: inherited.hasGetters || members.some(({ get }) => get !== undefined),
  };
  traits.set(prototype, found);
  return found;
}
