import type { Intervention, Ledger, MissingShard, OperationRef } from '@quittance/core';
import type { Content } from './html.ts';
import type { ConsoleOptions } from './options.ts';
import type { Recent } from './recent.ts';
import { Refusal, type RefusedForm } from './refusal.ts';

/** One request, as a page or an action sees it. */
export interface Visit extends ConsoleOptions {
  readonly recent: Recent;
  /** The lists of `ledger` pass over a shard that is down, and `missing` then has it. Those of `whole` reject. */
  readonly whole: Ledger;
  missing(): MissingShard[];
  /** The path and the query. */
  readonly address: string;
  /** Set where the page is shown again because one of its forms was refused. */
  readonly refused?: RefusedForm | undefined;
  /**
   * The time of the ledger's latest decision when the page was read, in milliseconds. A form sends it back, so that an
   * action can tell which decisions its sender has not seen.
   */
  readonly seen?: number | undefined;
  /** A parameter of the address. An empty one counts as missing. */
  asked(name: string): string | undefined;
}

export interface View {
  readonly title: string;
  readonly body: Content;
  /** Such a page must have nothing to type in, since each refresh would wipe it. */
  readonly refreshSeconds?: number | undefined;
}

export interface Download {
  readonly filename: string;
  /** Its media type. */
  readonly type: string;
  readonly content: string | Uint8Array | AsyncIterable<string>;
}

export type Page = (visit: Visit) => Promise<View | Download>;

/** The bytes of a form's files, by the names of their fields. */
export type Files = ReadonlyMap<string, Uint8Array>;

export interface Action {
  /** Resolves to the address to go to next. */
  run(visit: Visit, form: URLSearchParams, files: Files): Promise<string>;
  /** Of the form, as the browser encodes it. Default: 64 KiB. */
  readonly mostBytes?: number;
}

export function operationIn({ asked }: Visit): OperationRef {
  return { workflow: asked('workflow') ?? '', key: asked('key') ?? '', tenant: asked('tenant') };
}

export function interventionIn(form: URLSearchParams): Intervention {
  const [by, reason] = [form.get('by')?.trim(), form.get('reason')?.trim()];
  if (!reason) throw new Refusal(400, 'Give a reason. It is kept with the decision.', 'reason');
  if (!by) throw new Refusal(400, 'Give your name. It is kept with the decision.', 'by');
  return { by, reason };
}
