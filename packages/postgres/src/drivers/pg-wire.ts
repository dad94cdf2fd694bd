import { hash } from 'node:crypto';

import type { Statement } from '../database/database.ts';
import { quickArray } from './pg-arrays.ts';
import { encode, prepareValue } from './pg-internals.ts';

/** The protocol counts a statement's values in 16 bits. */
const MOST_VALUES = 65_535;

const BIND_NOTHING = encode.bind();
const DESCRIBE = encode.describe({ type: 'P' });

const namesByText = new Map<string, string>();
const namesByClient = new WeakMap<object, Set<string>>();

/** The statements that a client's session is known to have. */
export function preparedOn(client: object): Set<string> {
  if (!namesByClient.has(client)) namesByClient.set(client, new Set());
  return namesByClient.get(client) as Set<string>;
}

/**
 * The messages of a round trip, and the names of the statements that it prepares. Where a text follows itself, the server
 * keeps its parse and soon its plan, under no name, so nothing is left in the session.
 */
export function writeRoundTrip(
  statements: readonly Statement[],
  known: ReadonlySet<string>,
): { bytes: Buffer; names: string[] } {
  const messages: Buffer[] = [];
  const names: string[] = [];
  let unnamed: string | undefined;
  for (const { text, values = [], prepared, rowless } of statements) {
    if (values.length > MOST_VALUES) throw new RangeError(`A statement has more than ${MOST_VALUES} values.`);
    const name = prepared ? nameOf(text) : '';
    if (prepared && !known.has(name)) {
      // A round trip that failed may have got as far as preparing it.
      messages.push(encode.close({ type: 'S', name }), encode.parse({ name, text }));
      names.push(name);
    } else if (!prepared && text !== unnamed) {
      messages.push(encode.parse({ text }));
      unnamed = text;
    }
    // Written beforehand, since pg's serializer would keep half a message if one of them threw.
    const written = values.map((value) => prepareValue(quickArray(value)));
    messages.push(prepared || values.length > 0 ? encode.bind({ statement: name, values: written }) : BIND_NOTHING);
    if (!rowless) messages.push(DESCRIBE);
    messages.push(encode.execute());
  }
  messages.push(encode.sync());
  return { bytes: Buffer.concat(messages), names };
}

/** From its text, so that a session which another process prepared can never mean something else by the name. */
function nameOf(text: string): string {
  const name = namesByText.get(text) ?? `quittance_${hash('sha256', text).slice(0, 32)}`;
  namesByText.set(text, name);
  return name;
}
