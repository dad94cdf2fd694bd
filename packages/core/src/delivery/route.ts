import { PLAIN } from '../decode/json/dialect.ts';
import { isInString, unnest } from '../decode/json/nested.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { By, Route } from '../handler/handler-option.ts';
import { storable } from '../privacy/text.ts';
import type { InFlight } from './in-flight.ts';
import { hintFor, type ReadParts, readPayload } from './read-payload.ts';
import type { Step } from './step.ts';

export interface RouteParts extends ReadParts {
  readonly config: ReadParts['config'] & { readonly route: Route | undefined };
  readonly steps: readonly Step[];
  /** What runs in their place for a sender's test. */
  readonly testSteps: readonly Step[];
}

/** Whether a message may have other handlers than its consumer's whole list. */
export function isRouted({ declared }: InFlight, { config }: RouteParts): boolean {
  return config.route !== undefined || declared === 'test';
}

/** The handlers of a message. A refusal's reason is fit to store, and so does not give the type. */
export async function stepsFor(inFlight: InFlight, parts: RouteParts): Promise<readonly Step[] | Refusal> {
  if (inFlight.declared === 'test') return parts.testSteps;
  return parts.config.route ? routeMessage(parts.config.route, inFlight, parts) : parts.steps;
}

async function routeMessage(
  { '~route': { by, to, otherwise } }: Route,
  inFlight: InFlight,
  parts: RouteParts,
): Promise<Step[] | Refusal> {
  if (inFlight.content instanceof Refusal) return inFlight.content;
  const decoded = 'header' in by ? { value: undefined } : await readPayload(inFlight, parts);
  if (decoded instanceof Refusal) return decoded;
  const hint = hintFor(decoded.value, parts);
  const refuse = (reason: string): Refusal => new Refusal('unrouted', storable(hint ? `${hint} ${reason}` : reason));
  let type: unknown;
  try {
    if (typeof by === 'function') type = by(decoded.value, inFlight.info);
    else type = 'header' in by ? inFlight.info.headers[by.header] : Object(decoded.value)[by.field];
  } catch (error) {
    return refuse(inFlight.redactor.reason(`The route's by threw: ${messageOf(error)}`));
  }
  const named = isName(type);
  // A type that is only out of sight is no reason to drop a message for good. A function can see into a wrapper.
  const isHidden =
    !named &&
    hint !== undefined &&
    (typeof by !== 'function' || isInString(decoded.value) || findsTypeInside(by, decoded.value, inFlight));
  const mayNotSkip = isHidden && otherwise?.some(({ policy }) => policy.ignoresBody);
  const handlers = (named && to.get(String(type))) || (!mayNotSkip && otherwise);
  if (handlers) return handlers.flatMap((handler) => parts.steps.filter((step) => step.handler === handler));
  const found = named ? 'another type' : 'no type';
  return refuse(`The message has ${found}, and the route knows ${[...to.keys()].join(', ')}.`);
}

function isName(type: unknown): boolean {
  return typeof type === 'string' || typeof type === 'number';
}

/** Whether a route's function was written for what is inside a wrapper. */
function findsTypeInside(
  by: Extract<By, (...args: never[]) => unknown>,
  wrapper: unknown,
  { info }: InFlight,
): boolean {
  const inside = unnest({ value: wrapper }, PLAIN);
  try {
    return !(inside instanceof Refusal) && isName(by(inside.value, info));
  } catch {
    return false;
  }
}
