import type { Chance } from '../packages/testing/src/simulation/chance.ts';

const LOCAL_TYPES = ['transaction', 'outbox', 'publication', 'writes', 'batch', 'reproducible'] as const;
const EXTERNAL_TYPES = ['blind', 'window', 'lookup', 'lookup-and-absence', 'window-and-lookup'] as const;
export type HandlerType = (typeof LOCAL_TYPES)[number] | (typeof EXTERNAL_TYPES)[number];

/** One handler as it is deployed. `step` is what it does for the business, and no deploy changes that. */
export interface HandlerSpec {
  readonly step: string;
  readonly type: HandlerType;
  readonly workflow: string;
  readonly tenant?: string;
  readonly keyPrefix?: string;
  /** The fingerprint versions that it knows, the current one first. */
  readonly versions: readonly [number, ...number[]];
}

/** One version of the service's code. */
export interface Release {
  readonly consumer: string;
  readonly handlers: readonly HandlerSpec[];
  /** Whether its route skips every order. */
  readonly skips?: true;
  /** Whether it is built on the last published version of Quittance. */
  readonly lastVersion?: true;
}

export interface OperationName {
  readonly workflow: string;
  readonly key: string;
  readonly tenant?: string | undefined;
}

export const EDITS = [
  'workflow',
  'tenant',
  'key',
  'kind',
  'contract',
  'fingerprint',
  'fingerprint-with-previous',
  'skip',
  'add-step',
  'remove-step',
  'consumer',
] as const;
export type Edit = (typeof EDITS)[number];

export function isExternal(type: HandlerType): boolean {
  return EXTERNAL_TYPES.some((external) => external === type);
}

export function usesOutbox(type: HandlerType): boolean {
  return type === 'outbox' || type === 'publication' || type === 'writes';
}

export function relays({ handlers }: Release): boolean {
  return handlers.some(({ type }) => usesOutbox(type));
}

export function operationOf({ workflow, tenant, keyPrefix = '' }: HandlerSpec, orderId: string): OperationName {
  return { workflow, tenant, key: keyPrefix + orderId };
}

export function nameOf({ workflow, key, tenant }: OperationName): string {
  return `${tenant ? `${tenant}/` : ''}${workflow}/${key}`;
}

/** What must happen once, under whatever name it is deployed. */
export function factOf(step: string, orderId: string): string {
  return `${step} of ${orderId}`;
}

/** What `onFailure` writes, in place of that fact. */
export function failureOf(fact: string): string {
  return `the failure of ${fact}`;
}

/** The step and the order that an operation stands for. A route's record of a skipped message has none. */
export function subjectOf({ workflow, key }: OperationName): { step: string; orderId: string } | undefined {
  const step = /^step-\d/.exec(workflow)?.[0];
  const orderId = /order-\d+$/.exec(key)?.[0];
  return step && orderId ? { step, orderId } : undefined;
}

export function drawRelease(chance: Chance, steps: number, externalShare: number): Release {
  const handlers = Array.from({ length: steps }, (_, index) => drawHandler(chance, index + 1, externalShare));
  return { consumer: 'orders', handlers };
}

export function edited(release: Release, edit: Edit, chance: Chance): Release {
  const { handlers } = release;
  const index = chance.between(0, handlers.length - 1);
  const { type, workflow } = handlers[index] as HandlerSpec;
  const withHandler = (change: Partial<HandlerSpec>): Release => ({
    ...release,
    handlers: handlers.map((handler, at) => (at === index ? { ...handler, ...change } : handler)),
  });
  const withType = (types: readonly HandlerType[]): Release =>
    withHandler({ type: chance.oneOf(types.filter((other) => other !== type)) });
  switch (edit) {
    case 'workflow':
      return withHandler({ workflow: `${workflow}-renamed` });
    case 'tenant':
      return withHandler({ tenant: 'acme' });
    case 'key':
      return withHandler({ keyPrefix: 'new-' });
    case 'kind':
      return withType(isExternal(type) ? LOCAL_TYPES : EXTERNAL_TYPES);
    case 'contract':
      return withType(isExternal(type) ? EXTERNAL_TYPES : LOCAL_TYPES);
    case 'fingerprint':
      return withHandler({ versions: [2] });
    case 'fingerprint-with-previous':
      return withHandler({ versions: [2, 1] });
    case 'skip':
      return { ...release, skips: true };
    case 'add-step':
      return { ...release, handlers: handlers.toSpliced(chance.between(0, 2), 0, drawHandler(chance, 3, 0.5)) };
    case 'remove-step':
      return handlers.length > 1 ? { ...release, handlers: handlers.toSpliced(index, 1) } : { ...release, skips: true };
    case 'consumer':
      return { ...release, consumer: 'orders-renamed' };
  }
}

function drawHandler(chance: Chance, place: number, externalShare: number): HandlerSpec {
  const type = chance.oneOf<HandlerType>(chance.happens(externalShare) ? EXTERNAL_TYPES : LOCAL_TYPES);
  return { step: `step-${place}`, type, workflow: `step-${place}`, versions: [1] };
}
