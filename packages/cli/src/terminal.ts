import { printable } from '@quittance/core';

/** Where a command writes: its result to `out`, all else to `err`. */
export interface Terminal {
  out(text: string): void;
  err(text: string): void;
  /** Resolves to the line that is typed in answer. Absent unless a person is there. */
  readonly ask?: ((question: string) => Promise<string>) | undefined;
}

/** JSON that is safe on a terminal and parses back to the same text. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, null, 2).split('\n').map(printable).join('\n');
}
