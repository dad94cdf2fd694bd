import type { OperationRef } from '@quittance/core';
import type { Content } from './html.ts';
import type { ConsoleOptions } from './options.ts';
import type { Recent } from './recent.ts';

/** One request, as a page or an action sees it. */
export interface Visit extends ConsoleOptions {
  readonly recent: Recent;
  /** A parameter of the address. An empty one counts as missing. */
  asked(name: string): string | undefined;
}

export interface View {
  readonly title: string;
  readonly body: Content;
  readonly refreshSeconds?: number | undefined;
}

export function operationIn({ asked }: Visit): OperationRef {
  return { workflow: asked('workflow') ?? '', key: asked('key') ?? '', tenant: asked('tenant') };
}
