import { messageOf } from '../../errors.ts';

/** The usual reasons for the character at which the parser stopped. */
const CAUSES: ReadonlyArray<readonly [characters: string, cause: string]> = [
  ['/#', 'it has a comment'],
  ['`', 'it has a Markdown fence'],
  ['<', 'it looks like XML or HTML'],
  ["'‘“", 'it has quotes other than plain double ones'],
  ['\0', 'it has a NUL, as padding or UTF-16 with no byte order mark would'],
  ['\n\r\t', 'a string has a line break or a tab that is not escaped'],
];

/** Where and why `JSON.parse` has refused text, as the end of a sentence. The parser's own message can quote the text. */
export function syntaxFlaw(text: string, error: unknown): string {
  const message = messageOf(error);
  if (text.trim() === '') return ': it is blank';
  // Only the two ends of the message are the parser's own, and not every message has a position.
  const [, position] = / at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(message) ?? [];
  if (message === 'Unexpected end of JSON input' || Number(position) >= text.length) return ': it ends too early';
  const stoppedAt = position === undefined ? /^Unexpected token '(.)'/s.exec(message)?.[1] : text[Number(position)];
  const before = position === undefined ? undefined : text.slice(0, Number(position)).trimEnd().at(-1);
  const cause = stoppedAt && causeOf(stoppedAt, before, message);
  return (position === undefined ? '' : ` at position ${position}`) + (cause ? `: ${cause}` : '');
}

function causeOf(stoppedAt: string, before: string | undefined, message: string): string | undefined {
  if ('{['.includes(stoppedAt) && message.startsWith('Unexpected non-whitespace')) return 'it has more than one value';
  if ('}]'.includes(stoppedAt) && before === ',') return 'it has a trailing comma';
  if ('}]'.includes(stoppedAt) && before === undefined) return 'it has a trailing comma, or lacks a value';
  return CAUSES.find(([characters]) => characters.includes(stoppedAt))?.[1];
}
