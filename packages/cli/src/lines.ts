import { readFile } from 'node:fs/promises';

/** One message to send, and where it stood in the input. */
export interface Line {
  readonly number: number;
  readonly body: Uint8Array;
}

export async function readLines(path: string): Promise<Line[]> {
  const bytes = await readFile(path).catch((error: NodeJS.ErrnoException) => {
    const problem = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' }[String(error.code)] ?? error.message;
    throw new Error(`Cannot read --input ${path}: ${problem}.`);
  });
  const lines = splitLines(bytes);
  if (lines.length === 0) throw new Error(`--input ${path} is empty. Give it one message on each line.`);
  if (lines.length > 1 && isOneValue(lines)) {
    throw new Error(
      `--input ${path} is one JSON value over many lines. Give it one message on each line, as jq -c '.[]' does for a list.`,
    );
  }
  return lines;
}

function isOneValue(lines: readonly Line[]): boolean {
  try {
    JSON.parse(lines.map(({ body }) => Buffer.from(body).toString()).join('\n'));
    return true;
  } catch {
    return false;
  }
}

/** JSON Lines in UTF-8 or UTF-16, with any line ending. Blank lines are counted and not sent. */
export function splitLines(file: Buffer): Line[] {
  // Latin-1 keeps every byte, so a line that is not UTF-8 reaches the worker as it was and is refused there.
  return toUtf8(file)
    .toString('latin1')
    .split(/\r\n?|\n/)
    .map((text, index) => ({ number: index + 1, text: text.replace(/^\xef\xbb\xbf/, '') }))
    .filter(({ text }) => /[^ \t]/.test(text))
    .map(({ number, text }) => ({ number, body: Buffer.from(text, 'latin1') }));
}

/** Without a byte order mark, UTF-16 shows by the zero byte beside JSON's first character, which is ASCII. */
function toUtf8(file: Buffer): Buffer {
  const start = file.subarray(0, 2).toString('hex');
  if (/^(fffe|..00)$/.test(start)) return Buffer.from(new TextDecoder('utf-16le').decode(file));
  if (/^(feff|00..)$/.test(start)) return Buffer.from(new TextDecoder('utf-16be').decode(file));
  return file;
}
