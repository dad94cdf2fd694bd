import type { StandardSchemaV1 } from '@standard-schema/spec';
import { checkKeys, checkSyncFunction, checkText, invalidOption } from '../options/check.ts';
import { type Handler, isHandler } from './handler.ts';
import type { By, Handlers, Route } from './handler-option.ts';
import { skipper } from './skipper.ts';

interface Fallback {
  /**
   * What becomes of a message whose type is unknown or missing: it waits for a person, it is acknowledged with a record
   * that says so, or it goes to these handlers.
   */
  readonly otherwise: 'dead-letter' | 'skip' | Handlers;
}

/** Each handler has a schema of its own. */
export interface RouteOptions extends Fallback {
  /** Where a message's type is. A string names a top-level field of the payload. */
  readonly by: string | By;
  readonly to: Readonly<Record<string, Handlers>>;
}

type Narrowed<Union, Field extends keyof Union, Type> = Union extends unknown
  ? Type extends Union[Field]
    ? Union
    : never
  : never;

/**
 * One schema has every type, told apart by a field. Each handler is made from that schema, narrowed to its own type.
 */
export interface UnionRouteOptions<Union, Field extends keyof Union & string> extends Fallback {
  readonly schema: StandardSchemaV1<unknown, Union>;
  readonly by: Field;
  readonly to: {
    readonly [Type in Union[Field] & (string | number)]?: (
      schema: StandardSchemaV1<unknown, Narrowed<Union, Field, Type>>,
    ) => Handlers;
  };
}

/** Chooses a message's handlers by its type. */
export function route<Union, Field extends keyof Union & string>(options: UnionRouteOptions<Union, Field>): Route;
export function route(options: RouteOptions): Route;
export function route(options: Fallback & { by: string | By; to: object; schema?: unknown }): Route {
  checkKeys('route()', options, ['by', 'to', 'otherwise', 'schema']);
  const { schema, otherwise } = options;
  const entries = Object.entries(options.to ?? {}).map(([type, made]): [string, Handler[]] => [
    type,
    checkHandlers(`route(): to.${type}`, schema && typeof made === 'function' ? made(schema) : made),
  ]);
  if (entries.length === 0)
    throw invalidOption("route(): to must give a handler for each type, as in { 'order.placed': recordOrder }.");
  if (
    otherwise === undefined ||
    (typeof otherwise === 'string' && otherwise !== 'dead-letter' && otherwise !== 'skip')
  ) {
    throw invalidOption(
      "route(): otherwise must say what becomes of an unknown type: 'dead-letter', 'skip' or a handler.",
    );
  }
  const to = new Map(entries);
  const fallback =
    otherwise === 'skip'
      ? skipper('unrouted', 'Its route has no handler for its type.', [...to.values()].flat())
      : otherwise;
  return {
    '~route': {
      by: checkBy(options.by),
      to,
      otherwise: fallback === 'dead-letter' ? undefined : checkHandlers('route(): otherwise', fallback),
    },
  };
}

function checkHandlers(where: string, given: unknown): Handler[] {
  const handlers = [given].flat();
  if (handlers.length > 0 && handlers.every(isHandler)) return handlers;
  throw invalidOption(`${where} must be a handler, such as transactional() makes, or a list of them.`);
}

function checkBy(by: string | By): By {
  if (typeof by === 'function') {
    checkSyncFunction('route(): by', by);
    return by;
  }
  const given = typeof by === 'string' ? { field: by } : by;
  checkKeys('route(): by', given, ['header', 'field']);
  return 'header' in given
    ? { header: checkText('route(): by.header', given.header) }
    : { field: checkText('route(): by.field', given.field) };
}
