import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { Route } from '../handler/handler-option.ts';
import { storable } from '../privacy/text.ts';
import type { InFlight } from './in-flight.ts';
import { type ReadParts, readPayload } from './read-payload.ts';
import type { Step } from './step.ts';

/** The handlers that a route has for a message. A refusal's reason is fit to store, and so does not give the type. */
export async function routeMessage(
  { '~route': { by, to, otherwise } }: Route,
  inFlight: InFlight,
  parts: ReadParts & { readonly steps: readonly Step[] },
): Promise<Step[] | Refusal> {
  if (inFlight.content instanceof Refusal) return inFlight.content;
  const decoded = 'header' in by ? { value: undefined } : await readPayload(inFlight, parts);
  if (decoded instanceof Refusal) return decoded;
  let type: unknown;
  try {
    if (typeof by === 'function') type = by(decoded.value, inFlight.info);
    else type = 'header' in by ? inFlight.info.headers[by.header] : Object(decoded.value)[by.field];
  } catch (error) {
    return new Refusal('unrouted', inFlight.redactor.reason(`The route's by threw: ${messageOf(error)}`));
  }
  const named = typeof type === 'string' || typeof type === 'number';
  const handlers = (named && to.get(String(type))) || otherwise;
  if (handlers) return handlers.flatMap((handler) => parts.steps.filter((step) => step.handler === handler));
  const found = named ? 'another type' : 'no type';
  return new Refusal(
    'unrouted',
    storable(`The message has ${found}, and the route knows ${[...to.keys()].join(', ')}.`),
  );
}
