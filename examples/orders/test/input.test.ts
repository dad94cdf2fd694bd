import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readLines, splitLines } from '@quittance/cli';
import { describe, expect, it, onTestFinished } from 'vitest';
import { expectationsOf } from '../demo/expectation.ts';

const TEXT = '{"id":"é😀"}\n\n \t\n{"id":2}\n';
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

describe('the input', () => {
  it.each([
    ['UTF-8', Buffer.from(TEXT)],
    ['UTF-8 with a BOM and CRLF', Buffer.from(`\ufeff${TEXT.replaceAll('\n', '\r\n')}`)],
    ['lines that end in CR, but for the last', Buffer.from(TEXT.trim().replaceAll('\n', '\r'))],
    ['UTF-16LE', utf16(`\ufeff${TEXT}`)],
    ['UTF-16BE', utf16(`\ufeff${TEXT}`).swap16()],
    ['UTF-16LE with no BOM', utf16(TEXT)],
    ['UTF-16BE with no BOM', utf16(TEXT).swap16()],
  ])('gives the same lines from %s', (_, file) => {
    expect(splitLines(file)).toEqual([
      { number: 1, body: Buffer.from('{"id":"é😀"}') },
      { number: 4, body: Buffer.from('{"id":2}') },
    ]);
  });

  it('is refused whole if it is a list in JSON, before any line of it is sent', async () => {
    const folder = await mkdtemp(join(tmpdir(), 'quittance-input-'));
    onTestFinished(() => rm(folder, { recursive: true }));
    await writeFile(join(folder, 'orders.json'), JSON.stringify([{ id: 'a' }], null, 2));
    await expect(readLines(join(folder, 'orders.json'))).rejects.toThrow('one JSON value over many lines');
  });

  it.each([
    ['another spelling of a payload', '{"id":"a","total":1}\n{ "total": 1.0, "id": "a" }', ['order', 'duplicate']],
    ['a further field', '{"id":"a","total":1}\n{"id":"a","total":1,"gift":true}', ['order', 'changed']],
    ['ids past 2^53', '{"id":9007199254740992,"total":1}\n{"id":9007199254740993,"total":1}', ['order', 'order']],
    ['a key repeated with its value', '{"id":"a","total":1,"id" :"a"}\n{"id":"a","total":1}', ['order', 'duplicate']],
    ['a repeated key', '{"id":"a","id":"b","total":1}\n{"id":"a:b","total":1,"x":[{"id":1}]}', ['bad', 'order']],
    ['a line that is not UTF-8', '{"id":"\xe9","total":1}\n{"id":"b","total":1}', ['bad', 'order']],
  ])('expects the right outcome of %s', (_, text, kinds) => {
    expect(expectationsOf(splitLines(Buffer.from(text, 'latin1'))).map(({ kind }) => kind)).toEqual(kinds);
  });
});
