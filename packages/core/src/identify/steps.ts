import { decode } from '../decode/decode.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { Route } from '../handler/handler-option.ts';
import type { Held } from '../intake/held.ts';
import { safeReason } from '../privacy/reason.ts';
import { storable } from '../privacy/text.ts';
import type { Pipeline, Step } from '../worker/services.ts';

/** The handlers that a route has for a message. A refusal's reason is fit to store, and so does not give the type. */
export async function stepsFor(
  { '~route': { by, to, otherwise } }: Route,
  held: Held,
  pipeline: Pipeline,
): Promise<Step[] | Refusal> {
  if (held.content instanceof Refusal) return held.content;
  const decoded = 'header' in by ? { value: undefined } : await decode(held, pipeline);
  if (decoded instanceof Refusal) return decoded;
  let type: unknown;
  try {
    if (typeof by === 'function') type = by(decoded.value, held.info);
    else type = 'header' in by ? held.info.headers[by.header] : Object(decoded.value)[by.field];
  } catch (error) {
    return new Refusal(
      'unrouted',
      safeReason(`The route's by threw: ${messageOf(error)}`, {
        decoded: decoded.value,
        delivery: held.info,
        redact: pipeline.config.redact,
      }),
    );
  }
  const named = typeof type === 'string' || typeof type === 'number';
  const handlers = (named && to.get(String(type))) || otherwise;
  if (handlers) return handlers.flatMap((handler) => pipeline.steps.filter((step) => step.handler === handler));
  const found = named ? 'another type' : 'no type';
  return new Refusal(
    'unrouted',
    storable(`The message has ${found}, and the route knows ${[...to.keys()].join(', ')}.`),
  );
}
