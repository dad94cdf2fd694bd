import type { DeliveryInfo } from '../ports/delivery-info.ts';
import type { Handler } from './handler.ts';

export type Handlers = Handler | readonly Handler[];
export type By =
  { readonly header: string } | { readonly field: string } | ((decoded: unknown, delivery: DeliveryInfo) => unknown);

/** What a consumer's `handler` can be. */
export type HandlerOption = Handlers | Route;

/** Made by `route`, ready for a consumer. */
export interface Route {
  /** Not part of the public API. */
  readonly '~route': {
    readonly by: By;
    readonly to: ReadonlyMap<string, readonly Handler[]>;
    readonly otherwise: readonly Handler[] | undefined;
  };
}

export function isRoute(value: unknown): value is Route {
  return value instanceof Object && '~route' in value;
}

/** Every handler that the option can run, each once. */
export function handlersIn(option: HandlerOption): Handler[] {
  if (!isRoute(option)) return [option].flat();
  const { to, otherwise = [] } = option['~route'];
  return [...new Set([...to.values(), otherwise].flat())];
}

/** The same option, with each handler replaced. */
export function mapHandlers(option: HandlerOption, replace: (handler: Handler) => Handler): HandlerOption {
  const replaced = new Map(handlersIn(option).map((handler) => [handler, replace(handler)]));
  const map = (handlers: readonly Handler[]): Handler[] => handlers.map((handler) => replaced.get(handler) ?? handler);
  if (!isRoute(option)) return map([option].flat());
  const { by, to, otherwise } = option['~route'];
  return {
    '~route': {
      by,
      to: new Map([...to].map(([type, handlers]) => [type, map(handlers)])),
      otherwise: otherwise && map(otherwise),
    },
  };
}
