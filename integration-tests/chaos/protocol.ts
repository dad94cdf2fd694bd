import type { Spec } from '../brokers/spec.ts';

/** The workflows that no deploy renames. */
export const workflows = { plain: 'record-plain-order', order: 'record-order', charge: 'charge-card' } as const;

/** What each type of order must have done in the end, once each. */
export const effectsOf = {
  /** Written in a shared commit. */
  plain: ['order'],
  /** Written in a transaction of its own, and then charged at a provider that can be asked. */
  paid: ['order', 'charge', 'payment'],
  /** Written, and then announced through a provider that cannot be asked, and that suppresses no repeat. */
  announced: ['order', 'notice'],
  /** Its handler outlasts a lease. */
  slow: ['order'],
  /** A dead letter until an operator restocks it and redrives it. */
  unstocked: ['order'],
  /** A dead letter for good, which an operator discards. */
  void: [],
} as const;

export interface Order {
  readonly id: string;
  readonly type: keyof typeof effectsOf;
  /** Its ordering key. */
  readonly customer: string;
  /** How long its transaction stays open with the row written, so that faults find work half done. */
  readonly workMs: number;
}

export interface Effect {
  readonly kind: (typeof effectsOf)[Order['type']][number];
  /** The order's. */
  readonly id: string;
}

/** The names that deploys change. */
export interface Release {
  readonly consumer: string;
  /** The workflow and the tenant of the handler that announces an order. */
  readonly workflow: string;
  readonly tenant: string | undefined;
}

export const firstRelease: Release = { consumer: 'orders', workflow: 'announce', tenant: undefined };

export interface SoakSettings {
  readonly databaseUrl: string;
  readonly providerUrl: string;
  readonly source: Spec;
  readonly leaseMs: number;
  /** `buffer.messages`. */
  readonly buffered: number;
  /** Has a `Release` as JSON. It is read at the start, and again on SIGUSR2. */
  readonly releaseFile: string;
  /** Whether it reports its vitals. */
  readonly watched: boolean;
}

/** The longest that an attempt may run. It outlasts a freeze, since an operator then takes a call not to have landed. */
export function capOf(leaseMs: number): number {
  return 3 * leaseMs + 15_000;
}
