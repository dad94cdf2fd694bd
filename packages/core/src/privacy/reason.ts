import { messageOf } from '../errors.ts';
import { type Values, valuesOf } from './message-values.ts';
import { storable } from './text.ts';

/** How much of a reason is read. It is more than is stored, because redacting shortens it. */
const WINDOW = 2048;

/** A long value is found by this much of its start, since whoever echoed it may have cut it short. */
const PREFIX = 24;

const URL_CREDENTIALS = [
  /(?<=:\/\/)(?:[^\s/:]*:\S*|[^\s/]+)(?=@)/g,
  /(?<=[?&][\w-]{0,32}(?:password|secret|token|key|credential|signature|sig)=)[^\s&"']+/gi,
];

const QUOTES = [
  ['"', '"'],
  ["'", "'"],
  ['`', '`'],
  ['“', '”'],
  ['=(', ')'],
] as const;

export interface ReasonOrigin {
  /** Values that have been read from messages already. */
  readonly values?: readonly Values[] | undefined;
  readonly decoded?: unknown;
  /** The operation's key, which the evidence holds anyway. */
  readonly key?: string | undefined;
  readonly redact?: ((reason: string) => string) | undefined;
}

/**
 * Makes a failure's text fit for evidence and logs. Validators and Postgres echo the values that they refuse, so the
 * message's own values are taken out. A value that was changed before it was echoed is left to `redact`. Never throws.
 */
export function safeReason(text: string, from: ReasonOrigin): string {
  try {
    const values = new Set<string>();
    for (const read of [valuesOf(from.decoded), ...(from.values ?? [])]) {
      if (read === undefined) return 'The reason is withheld: the message has too many values to check it against.';
      for (const value of read) values.add(value);
    }
    if (from.key !== undefined) values.delete(from.key);
    const reason = withoutSecrets(text, values);
    return storable(from.redact === undefined ? reason : from.redact(reason));
  } catch {
    return 'The reason is withheld: redacting it failed. Check that redact returns a string and does not throw.';
  }
}

/** The same for an error that is about no message. */
export function reasonOf(error: unknown): string {
  return safeReason(messageOf(error), {});
}

/** Marks first and replaces last, so that replacing one secret cannot break up another that overlaps it. */
function withoutSecrets(whole: string, values: ReadonlySet<string>): string {
  // Reading past the window finds a secret that its edge would cut in two.
  const text = whole.slice(0, 2 * WINDOW);
  const hidden = new Uint8Array(text.length);
  for (const pattern of URL_CREDENTIALS) {
    for (const match of text.matchAll(pattern)) hidden.fill(1, match.index, match.index + match[0].length);
  }
  for (const value of values) {
    const head = value.slice(0, text.length);
    const escaped = JSON.stringify(head).slice(1, -1);
    markEchoes(text, head, hidden);
    if (escaped !== head) markEchoes(text, escaped, hidden);
  }
  let reason = '';
  for (let at = 0; at < Math.min(text.length, WINDOW); at++) {
    if (!hidden[at]) reason += text[at];
    else if (!hidden[at - 1]) reason += '[redacted]';
  }
  return whole.length > WINDOW ? `${reason}…` : reason;
}

function markEchoes(text: string, value: string, hidden: Uint8Array): void {
  if (value === '') return;
  // A short, plain value is likely to be an ordinary word of the reason too, so it counts only in quotes.
  const distinctive = value.length >= 12 || (value.length >= 6 && /\d/.test(value));
  const prefix = value.slice(0, PREFIX);
  let start = text.indexOf(prefix);
  while (start !== -1 && start < WINDOW) {
    let end = start + prefix.length;
    while (end < text.length && text[end] === value[end - start]) end++;
    if (distinctive || isQuoted(text, start, end)) hidden.fill(1, start, end);
    start = text.indexOf(prefix, end);
  }
}

function isQuoted(text: string, start: number, end: number): boolean {
  return QUOTES.some(([open, close]) => text[end] === close && text.endsWith(open, start));
}
