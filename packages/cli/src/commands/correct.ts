import { createReadStream } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Correcting,
  type Correction,
  type CustodyRef,
  type Decided,
  digestOf,
  hasCode,
  type Intervention,
  type Ledger,
  MOST_EDIT_BYTES,
  messageOf,
  quoted,
} from '@quittance/core';
import { type Command, Option } from 'commander';
import { addIntervention, duration, interventionOf } from '../arguments.ts';
import { addMessage, type MessageOptions, requireBodies } from '../custody-message.ts';
import { type Earlier, earlierDecision } from '../earlier.ts';
import { CommandError, EXIT } from '../exit.ts';
import { withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

const POLL_MS = 100;
const LEFT_FIRST = 'The message left custody before a worker had read the correction.';

type Options = MessageOptions & Intervention & { readonly wait: number };
type EditOptions = Options & { readonly input: string; readonly basedOn?: string };

interface Verdict extends CustodyRef {
  readonly outcome: 'applied' | 'waiting' | 'refused';
  readonly refusal: string | undefined;
}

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
      const asked = { action: 'edit', terms: { digest: digestOf(edit.body) } } as const;
      await correct(terminal, options, { custodyId }, asked, async (correcting) => {
        await correcting.edit({ custodyId }, { ...edit, ...interventionOf(options) });
        return { custodyId };
      });
    });
}

export function addReplace(program: Command, terminal: Terminal): void {
  addCorrection(program.command('replace'))
    .description('let a conflicting message take the place of a failure that had no effect')
    .action(
      (custodyId: string, options: Options): Promise<void> =>
        correct(terminal, options, { custodyId }, { action: 'replace' }, (correcting) =>
          correcting.replace({ custodyId }, interventionOf(options)),
        ),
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

/** `draft` resolves to the row that it has given a draft, which need not be the one that was `named`. */
function correct(
  terminal: Terminal,
  options: Options,
  named: CustodyRef,
  asked: Decided,
  draft: (correcting: Correcting) => Promise<CustodyRef>,
): Promise<void> {
  return withLedger(options, async (ledger) => {
    const { operating } = ledger['~store'];
    const row = await draft(operating).catch(async (error) => {
      const isRefusal = hasCode(error, 'NOT_FOUND') || hasCode(error, 'NOT_CORRECTABLE');
      const earlier = isRefusal && (await whyRefused(ledger, named, asked));
      if (!earlier) throw error;
      if (options.json) print(terminal, options, { ...named, ...earlier.json }, () => []);
      throw new CommandError(EXIT.notFound, earlier.sentence);
    });
    const until = performance.now() + options.wait;
    let correction = await operating.correctionOf(row);
    while (isWaiting(correction) && performance.now() < until) {
      await sleep(POLL_MS);
      correction = await operating.correctionOf(row);
    }
    // A message may leave custody with its first body, so only the record says that it was corrected.
    const [made] = await ledger.actions({ ...named, action: asked.action, limit: 1 });
    const outcome = made?.terms.applied ? 'applied' : isWaiting(correction) ? 'waiting' : 'refused';
    const refusal = outcome === 'refused' ? (correction?.draft?.refusal ?? LEFT_FIRST) : undefined;
    report(terminal, options, { ...row, outcome, refusal });
  });
}

function isWaiting(correction: Correction | undefined): boolean {
  return correction?.draft !== undefined && correction.draft.refusal === undefined;
}

/** The same correction, unless that was refused, or another decision about a message that has left custody. */
async function whyRefused(ledger: Ledger, named: CustodyRef, asked: Decided): Promise<Earlier | undefined> {
  const correction = await ledger['~store'].operating.correctionOf(named);
  const earlier = await earlierDecision(ledger, named, asked);
  if (!earlier?.json.alreadyDone) return correction ? undefined : earlier;
  return earlier.json.decided.terms.applied || isWaiting(correction) ? earlier : undefined;
}

function report(terminal: Terminal, options: Options, verdict: Verdict): void {
  const { custodyId, outcome, refusal } = verdict;
  if (options.json || !refusal) {
    print(terminal, options, verdict, () => [
      outcome === 'applied'
        ? `Message ${custodyId} is corrected, and has gone back to its consumer.`
        : `The correction waits for a worker. See: quittance show ${custodyId}`,
    ]);
  }
  if (refusal) throw new CommandError(EXIT.failed, `The correction of message ${custodyId} was refused. ${refusal}`);
}
