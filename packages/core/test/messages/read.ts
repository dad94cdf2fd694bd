import { transactional } from 'quittance';
import { memoryBroker } from 'quittance/testing';
import { resolveConsumer } from '../../src/config/consumer.ts';
import { Refusal } from '../../src/decode/refusal.ts';
import { InFlight } from '../../src/delivery/in-flight.ts';
import { readPayload } from '../../src/delivery/read-payload.ts';
import { systemRuntime as runtime } from '../../src/ports/runtime.ts';

const handler = transactional({ workflow: 'record', key: () => 'a', run: () => {} });

export const consumerWith = (options) =>
  resolveConsumer({ source: memoryBroker().source('q'), handler, ...options }, 'it');

/** A message as such a consumer holds it, with no ledger. Text and bytes go as they are, and other values as JSON. */
export function opened(consumer, body, headers = {}) {
  const bytes = Buffer.from(typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body));
  return new InFlight({ body: bytes, headers: Object.entries(headers) }, undefined, consumerWith(consumer), {
    runtime,
  });
}

/** Its payload, or a `Refusal`. */
export async function read(consumer, body, headers = {}, rounding = undefined) {
  const result = await readPayload(opened(consumer, body, headers), {
    runtime,
    config: consumerWith(consumer),
    rounding,
  });
  return result instanceof Refusal ? result : result.value;
}
