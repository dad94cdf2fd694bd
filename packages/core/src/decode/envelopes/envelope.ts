import { Buffer } from 'node:buffer';
import type { Header } from '../../ports/broker/delivery.ts';
import { fromBase64 } from '../base64.ts';
import { type Content, isParsed } from '../content.ts';
import type { Dialect } from '../json/dialect.ts';
import { type Parsed, parseJson } from '../json/parse.ts';
import { Refusal } from '../refusal.ts';
import { decodeText } from '../text.ts';
import { parseTime } from '../time.ts';

/** A message that is meant to be in an envelope. */
export interface Wrapped {
  readonly content: Content;
  readonly headers: readonly Header[];
  /** Says how to read numbers, since a payload that is a part of its envelope's JSON is read along with it. */
  readonly dialect: Dialect;
}

/** What was in an envelope. */
export interface Unwrapped {
  readonly content: Content;
  /** They go after those that the message had, and so count where a name repeats. */
  readonly headers: readonly Header[];
  readonly id: string;
  readonly occurredAt: Date | undefined;
  /** Set where the envelope says that its content is text, or that it is its sender's test and has none. */
  readonly declared?: 'text' | 'test' | undefined;
}

/** It throws a `Refusal`, whose reason quotes nothing of the message, for what is not that kind of envelope. */
export type Envelope = (message: Wrapped) => Unwrapped;

/** The JSON of an envelope. Throws a `Refusal`. */
export function jsonIn({ content, headers, dialect }: Wrapped): Parsed {
  if (isParsed(content)) return content;
  const text = content?.length === 0 ? new Refusal('malformed', 'The body is empty.') : decodeText(content, headers);
  const parsed = text instanceof Refusal ? text : parseJson(text, dialect);
  if (parsed instanceof Refusal) throw parsed;
  return parsed;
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

  /** The UTF-8 of a field that is text. */
  bytes(name: string): Uint8Array {
    const text = this.text(name);
    if (/\p{Cs}/u.test(text)) throw this.refusal(`its ${name} is not valid Unicode`);
    return Buffer.from(text);
  }

  base64(name: string): Uint8Array {
    const text = this.all[name];
    const bytes = typeof text === 'string' && fromBase64(text);
    if (!bytes) throw this.refusal(`its ${name} is not base64`);
    return bytes;
  }

  /**
   * Each field as a header, with JSON for what is not text. The prefix keeps a field such as `version` or `id` from
   * taking the place of a header that a key or a route reads.
   */
  headers(prefix: string, except: readonly string[]): Header[] {
    return Object.entries(this.all)
      .filter(([name, value]) => value !== null && !except.includes(name))
      .map(([name, value]) => [prefix + name, typeof value === 'string' ? value : JSON.stringify(value)]);
  }

  refusal(flaw: string): Refusal {
    return new Refusal('malformed', `The message is not ${this.#kind}: ${flaw}.`);
  }

  #missing(name: string): never {
    throw this.refusal(`it has no ${name}`);
  }
}
