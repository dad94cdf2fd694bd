import { writeFile } from 'node:fs/promises';
import { type Conflict, conflictOf, differenceOf, shownText } from '@quittance/console';
import {
  type Correction,
  type CustodyEntry,
  type Ledger,
  type Message,
  messageOf,
  nameOf,
  printable,
  quoted,
} from '@quittance/core';
import type { Command } from 'commander';
import { addMessage, type MessageOptions, notInCustody, requireBodies } from '../custody-message.ts';
import { CommandError, EXIT } from '../exit.ts';
import { withLedger } from '../ledger-options.ts';
import { count, print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface Shown extends CustodyEntry, Correction {
  readonly conflict: Conflict | undefined;
}

interface Content {
  readonly message: Message;
  readonly edited: Uint8Array | undefined;
}

export function addShow(program: Command, terminal: Terminal): void {
  addMessage(program.command('show'))
    .description('print a message in custody, what differs if it is a conflict, and whether it can be corrected')
    .option('--show-bodies', 'print its headers and body too')
    .action(async (custodyId: string, options: MessageOptions): Promise<void> => {
      const [shown, content] = await withLedger(options, (ledger) => read(ledger, custodyId, options));
      const exact = content && {
        headers: content.message.headers.map(([name, value]) => [
          name,
          typeof value === 'string' ? value : encoded(value),
        ]),
        body: content.message.body && encoded(content.message.body),
        editedBody: content.edited && encoded(content.edited),
      };
      print(terminal, options, { ...shown, ...exact }, () =>
        [
          ...summary(shown),
          ...(content ? contentLines(content) : ['', 'Add --show-bodies for its headers and body.']),
        ].map(printable),
      );
    });
}

export function addExport(program: Command, terminal: Terminal): void {
  addMessage(program.command('export'))
    .description('write the body of a message in custody to a new file, byte for byte')
    .requiredOption('--output <file>', 'the file, which must not exist')
    .option('--show-bodies', 'needed, since this reveals the body')
    .action(async (custodyId: string, options: MessageOptions & { readonly output: string }): Promise<void> => {
      const { output } = requireBodies(options);
      const message = await withLedger(options, (ledger) => ledger['~store'].operating.message({ custodyId }));
      if (!message) throw notInCustody(custodyId);
      if (!message.body) throw new CommandError(EXIT.failed, `Message ${custodyId} has no body.`);
      await writeFile(output, message.body, { flag: 'wx', mode: 0o600 }).catch((error) => {
        const problem = error.code === 'EEXIST' ? 'it exists already' : messageOf(error);
        throw new CommandError(EXIT.failed, `Cannot write --output ${quoted(output)}: ${problem}.`);
      });
      const bytes = message.body.length;
      print(terminal, options, { custodyId, output, bytes }, () => [
        `Wrote ${count(bytes, 'byte')} to ${quoted(output)}.`,
      ]);
    });
}

async function read(
  ledger: Ledger,
  custodyId: string,
  { showBodies }: MessageOptions,
): Promise<[Shown, Content | undefined]> {
  const { operating } = ledger['~store'];
  const [entry] = await ledger.custody({ custodyId });
  const correction = entry && (await operating.correctionOf(entry));
  if (!entry || !correction) throw notInCustody(custodyId);
  const shown = { ...entry, ...correction, conflict: await conflictOf(ledger, entry, showBodies) };
  const message = showBodies ? await operating.message(entry) : undefined;
  return [shown, message && { message, edited: (await operating.draftOf(entry))?.body ?? undefined }];
}

function encoded(bytes: Uint8Array): { readonly base64: string } {
  return { base64: Buffer.from(bytes).toString('base64') };
}

function summary(shown: Shown): string[] {
  const { operation, draft, conflict, notEditable, notReplacing } = shown;
  const facts = {
    Message: `${shown.custodyId}, ${count(shown.bytes, 'byte')}, held since ${shown.storedAt.toISOString()}`,
    Cause: `${shown.cause}: ${quoted(shown.reason)}`,
    Operation: operation && nameOf(operation),
    Consumer: shown.consumer,
    'Message id': shown.messageId,
    Version: shown.version,
    Edit: notEditable ?? 'It can be edited.',
    Replace: conflict && (notReplacing ?? 'It can take the place of the failure.'),
    Correction:
      draft &&
      `by ${quoted(draft.by)} at ${draft.at.toISOString()}. ${draft.refusal ? `It was refused. ${draft.refusal}` : 'It waits for a worker.'}`,
    First: conflict?.firstCustodyId
      ? `${conflict.first} Custody holds it as message ${conflict.firstCustodyId}.`
      : conflict?.first,
  };
  return [
    ...Object.entries(facts).flatMap(([name, value]) => (value ? `${name.padEnd(12)}${value}` : [])),
    ...section('How it (+) differs from the first (-)', conflict?.difference ?? []),
  ];
}

function contentLines({ message: { headers, body }, edited }: Content): string[] {
  return [
    ...section(
      'Headers',
      headers.map(([name, value]) => `${name}: ${shownText(value)}`),
    ),
    ...section('Body', body ? shownText(body).split(/\r?\n/) : ['It has none.']),
    ...section('How its correction (+) differs', edited ? differenceOf(body, edited) : []),
  ];
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', title, ...lines.map((line) => `  ${line}`)];
}
