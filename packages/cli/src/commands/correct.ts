import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type CustodyRef, type Intervention, type Ledger, MOST_EDIT_BYTES, messageOf, quoted } from '@quittance/core';
import { type Command, Option } from 'commander';
import { addIntervention, duration, interventionOf } from '../arguments.ts';
import { addMessage, type MessageOptions, requireBodies } from '../custody-message.ts';
import { CommandError, EXIT } from '../exit.ts';
import { withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

const POLL_MS = 100;

type Options = MessageOptions & Intervention & { readonly wait: number };
type EditOptions = Options & { readonly input: string; readonly basedOn?: string };

function addCorrection(command: Command): Command {
  const wait = new Option('--wait <duration>', 'how long to wait for a worker to check it').argParser(duration);
  return addIntervention(addMessage(command)).addOption(wait.default(10_000, '10s'));
}

export function addEdit(program: Command, terminal: Terminal): void {
  addCorrection(program.command('edit'))
    .description('give a dead letter another body, which then runs under the same key')
    .requiredOption('--input <file>', `the new body, byte for byte, of at most ${MOST_EDIT_BYTES / 2 ** 20} MiB`)
    .option('--based-on <version>', 'refuse if the message has changed since `show` gave this version')
    .option('--show-bodies', 'needed, since this changes the body')
    .action(async (custodyId: string, options: EditOptions): Promise<void> => {
      const edit = { body: await readBody(requireBodies(options).input), basedOn: options.basedOn?.trim() };
      await withLedger(options, async (ledger) => {
        await ledger['~store'].operating.edit({ custodyId }, { ...edit, ...interventionOf(options) });
        await report(terminal, ledger, { custodyId }, options);
      });
    });
}

export function addReplace(program: Command, terminal: Terminal): void {
  addCorrection(program.command('replace'))
    .description('let a conflicting message take the place of a failure that had no effect')
    .action(
      (custodyId: string, options: Options): Promise<void> =>
        withLedger(options, async (ledger) => {
          const row = await ledger['~store'].operating.replace({ custodyId }, interventionOf(options));
          await report(terminal, ledger, row, options);
        }),
    );
}

async function readBody(file: string): Promise<Buffer> {
  const cannotRead = (problem: string): CommandError =>
    new CommandError(EXIT.failed, `Cannot read --input ${quoted(file)}: ${problem}. Nothing was edited.`);
  const chunks = await createReadStream(file, { end: MOST_EDIT_BYTES })
    .toArray()
    .catch((error) => Promise.reject(cannotRead(error.code === 'ENOENT' ? 'there is no such file' : messageOf(error))));
  const body = Buffer.concat(chunks);
  if (body.length > MOST_EDIT_BYTES) throw cannotRead(`it is longer than ${MOST_EDIT_BYTES} bytes`);
  return body;
}

/** Waits for a worker's verdict on the draft that a row has just been given. */
async function report(terminal: Terminal, ledger: Ledger, row: CustodyRef, options: Options): Promise<void> {
  const { custodyId } = row;
  const until = performance.now() + options.wait;
  let correction = await ledger['~store'].operating.correctionOf(row);
  while (correction?.draft && correction.draft.refusal === undefined && performance.now() < until) {
    await sleep(POLL_MS);
    correction = await ledger['~store'].operating.correctionOf(row);
  }
  const [last] = correction ? [] : await ledger.actions({ custodyId, limit: 1 });
  const isTaken = last?.action === 'discard' || last?.action === 'return';
  const refusal = isTaken ? `${quoted(last.by)} has taken it out of custody.` : correction?.draft?.refusal;
  const outcome = refusal ? 'refused' : correction?.draft ? 'waiting' : 'applied';
  if (options.json || !refusal) {
    print(terminal, options, { custodyId, outcome, refusal }, () => [
      outcome === 'applied'
        ? `Message ${custodyId} is corrected, and has gone back to its consumer.`
        : `The correction waits for a worker. See: quittance show ${custodyId}`,
    ]);
  }
  if (refusal) throw new CommandError(EXIT.failed, `The correction of message ${custodyId} was refused. ${refusal}`);
}
