import { isDeepStrictEqual } from 'node:util';
import type { Line } from '@quittance/cli';
import { OrderPlaced } from '../src/order-placed.ts';
import { payloadOf } from './payload.ts';

/** What must become of a line: the first of an id makes a row, a duplicate makes nothing, and the rest are held. */
export type Expectation =
  | { readonly line: Line; readonly kind: 'order' | 'duplicate' | 'changed'; readonly order: OrderPlaced }
  | { readonly line: Line; readonly kind: 'bad'; readonly order?: undefined };

/** Worked out from the input alone and with none of Quittance's code, so that it can be the judge of that code. */
export function expectationsOf(lines: readonly Line[]): Expectation[] {
  const firstPayloads = new Map<string, unknown>();
  return lines.map((line) => {
    const payload = payloadOf(line.body);
    const { data: order } = OrderPlaced.safeParse(payload);
    if (order === undefined) return { line, kind: 'bad' };
    if (firstPayloads.has(order.id)) {
      return { line, order, kind: isDeepStrictEqual(payload, firstPayloads.get(order.id)) ? 'duplicate' : 'changed' };
    }
    firstPayloads.set(order.id, payload);
    return { line, order, kind: 'order' };
  });
}
