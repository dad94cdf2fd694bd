import { messageOf } from '../errors.ts';
import { type Findings, MAX_DEPTH, scanJson } from './json-scan.ts';
import { Refusal } from './refusal.ts';
import { decodeText } from './text.ts';

/** Reads a body exactly or returns a `Refusal`, whose reason quotes none of it. Never throws. */
export function decodeJson(body: Uint8Array | null): unknown | Refusal {
  const text = body?.length === 0 ? new Refusal('malformed', 'The body is empty.') : decodeText(body);
  if (text instanceof Refusal) return text;

  const { tooDeep, ambiguity, bigIntegers } = scanJson(text);
  if (tooDeep) return new Refusal('oversized', `The body is nested deeper than the limit of ${MAX_DEPTH} levels.`);
  try {
    // The text is parsed as it came even when it must be parsed again, since added quotes could mend bad syntax.
    const decoded: unknown = JSON.parse(text);
    if (ambiguity !== undefined) return new Refusal('malformed', `The body ${ambiguity}.`);
    return bigIntegers.length === 0 ? decoded : JSON.parse(quoteIntegers(text, bigIntegers));
  } catch (error) {
    return new Refusal('malformed', `The body is not valid JSON${whereOf(error)}.`);
  }
}

function quoteIntegers(text: string, spans: Findings['bigIntegers']): string {
  let quoted = '';
  let copied = 0;
  for (const [start, end] of spans) {
    const [digits] = text.slice(start, end).split('.');
    quoted += `${text.slice(copied, start)}"${digits}"`;
    copied = end;
  }
  return quoted + text.slice(copied);
}

/** The parser's message can quote the body. Only its end is the parser's own, and not every message has a position. */
function whereOf(error: unknown): string {
  const message = messageOf(error);
  if (message === 'Unexpected end of JSON input') return ': it ends too early';
  return /( at position \d+)(?: \(line \d+ column \d+\))?$/.exec(message)?.[1] ?? '';
}
