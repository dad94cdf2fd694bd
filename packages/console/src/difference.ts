import { isUtf8 } from 'node:buffer';
import { decodeJson, Refusal } from '@quittance/core';
import { canonicalize, structuredPatch } from 'diff';

const MOST_BYTES = 1024 * 1024;
const MOST_LINES = 200;
const MOST_LINE_LENGTH = 1_000;

/**
 * Lines that begin with `-` for the first body, `+` for the second and a space for both. JSON is compared by its values,
 * other text as it is, and anything else by its bytes.
 */
export function differenceOf(first: Uint8Array | null, second: Uint8Array | null): string[] {
  const bodies = [first ?? new Uint8Array(), second ?? new Uint8Array()] as const;
  if (Buffer.compare(...bodies) === 0) return [' The bodies are the same.'];
  // Two numbers can differ in digits that reading them loses, and then only the text shows it.
  for (const read of [jsonText, plainText]) {
    const [before, after] = bodies.map((body) => (body.length > MOST_BYTES ? undefined : read(body)));
    const lines = before === undefined || after === undefined ? [] : changedLines(before, after);
    if (lines.length > 0) return lines;
  }
  const [a, b] = bodies;
  const place = a.findIndex((byte, index) => byte !== b[index]);
  return [`-${a.length} bytes`, `+${b.length} bytes`, ` They first differ at offset ${place < 0 ? a.length : place}.`];
}

function jsonText(body: Uint8Array): string | undefined {
  const value = decodeJson(body);
  if (value instanceof Refusal) return undefined;
  const text = JSON.stringify(
    canonicalize(value, null, null, (_, member) => member),
    null,
    2,
  );
  return text.length > MOST_BYTES ? undefined : text;
}

function plainText(body: Uint8Array): string | undefined {
  return isUtf8(body) ? Buffer.from(body).toString() : undefined;
}

/** Empty where they are the same, or too unlike for a list of lines to help. */
function changedLines(before: string, after: string): string[] {
  const patch = structuredPatch('', '', `${before}\n`, `${after}\n`, '', '', { context: 2, maxEditLength: MOST_LINES });
  return (patch?.hunks ?? [])
    .flatMap(({ lines }, index) => (index === 0 ? lines : [' …', ...lines]))
    .map((line) => (line.length > MOST_LINE_LENGTH ? `${line.slice(0, MOST_LINE_LENGTH)} … (cut short)` : line));
}
