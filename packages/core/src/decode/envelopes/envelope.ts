import type { Header } from '../../ports/broker/delivery.ts';
import { decodeJson } from '../json.ts';
import { Refusal } from '../refusal.ts';
import { parseTime } from '../time.ts';

/** A payload before its codec: bytes, no body, or JSON that was read along with its envelope. */
export type Content = Uint8Array | null | { readonly value: unknown };

/** What was in an envelope. */
export interface Unwrapped {
  readonly content: Content;
  /** They go after those that the message had, and so count where a name repeats. */
  readonly headers: readonly Header[];
  readonly id: string;
  readonly occurredAt: Date | undefined;
}

/** It throws a `Refusal`, whose reason quotes nothing of the message, for what is not that kind of envelope. */
export type Envelope = (content: Content, headers: readonly Header[]) => Unwrapped;

export function bytesOf(content: Content): Uint8Array | null {
  if (content === null || !('value' in content)) return content;
  const { value } = content;
  return value === undefined ? null : Buffer.from(typeof value === 'string' ? value : JSON.stringify(value));
}

/** The fields of a JSON object that is meant to be one kind of envelope. */
export class Fields {
  readonly all: Readonly<Record<string, unknown>>;
  readonly #kind: string;

  constructor(kind: string, value: unknown) {
    this.#kind = kind;
    if (typeof value !== 'object' || value === null || Array.isArray(value))
      throw this.refusal('a JSON object was expected');
    this.all = value as Record<string, unknown>;
  }

  static in(kind: string, content: Content): Fields {
    const value = content !== null && 'value' in content ? content.value : decodeJson(content);
    if (value instanceof Refusal) throw value;
    return new Fields(kind, value);
  }

  object(name: string): Fields {
    return new Fields(this.#kind, this.all[name] ?? this.#missing(name));
  }

  optional(name: string): string | undefined {
    const value = this.all[name];
    return typeof value === 'number' || (typeof value === 'string' && value !== '') ? String(value) : undefined;
  }

  text(name: string): string {
    return this.optional(name) ?? this.#missing(name);
  }

  time(name: string): Date {
    const text = this.text(name);
    const time = parseTime(/^\d+$/.test(text) ? Number(text) : text);
    if (time instanceof Refusal) throw this.refusal(`its ${name} is not a time with an offset`);
    return time;
  }

  /** Node would skip over what is not base64. */
  base64(name: string): Uint8Array {
    const text = this.all[name];
    if (typeof text === 'string' && !/[^\w+/=\s-]/.test(text)) return Buffer.from(text, 'base64');
    throw this.refusal(`its ${name} is not base64`);
  }

  refusal(flaw: string): Refusal {
    return new Refusal('malformed', `The message is not ${this.#kind}: ${flaw}.`);
  }

  #missing(name: string): never {
    throw this.refusal(`it has no ${name}`);
  }
}
