import { checkCount, invalidOption, type Page } from '@quittance/core';
import { isStorable } from '../database/schema.ts';

export const PAGE_KEYS = ['after', 'limit'];

/** Both are known to be digits. */
export interface Paging {
  readonly after: string | undefined;
  readonly limit: number;
}

export function pagingOf(call: string, { after, limit = 100 }: Page): Paging {
  return {
    after: after === undefined ? undefined : checkId(`${call}: after`, after),
    limit: checkCount(`${call}: limit`, limit),
  };
}

export function checkId(option: string, id: unknown): string {
  if (/^\d{1,18}$/.test(String(id))) return String(id);
  throw invalidOption(
    `${option} (${JSON.stringify(String(id).slice(0, 40))}) must be an id from an earlier list, such as a custodyId.`,
  );
}

/** Collects the conditions of a filter, with their values. */
export class Conditions {
  readonly values: unknown[] = [];
  readonly #call: string;
  readonly #parts = ['true'];

  constructor(call: string) {
    this.#call = call;
  }

  get sql(): string {
    return this.#parts.join(' and ');
  }

  add(condition: string): void {
    this.#parts.push(`(${condition})`);
  }

  /** The placeholder of one more value. */
  value(value: unknown, type = 'text'): string {
    return `$${this.values.push(value)}::${type}`;
  }

  /** `condition` is given the value's placeholder. Text that cannot be stored matches nothing. */
  text(field: string, value: unknown, condition: (placeholder: string) => string): void {
    if (value === undefined) return;
    if (typeof value !== 'string')
      throw invalidOption(`${this.#call}: ${field} must be a string, not ${typeof value}.`);
    this.add(isStorable(value) ? condition(this.value(value)) : 'false');
  }
}
