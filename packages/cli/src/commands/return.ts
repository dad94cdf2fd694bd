import {
  type Bulk,
  groupBy,
  headersWithId,
  type Inlet,
  type Intervention,
  idOf,
  type KeptBecause,
  namesInLedger,
  type OutgoingMessage,
  printable,
  quoted,
  type Returning,
  type ReturnResult,
} from '@quittance/core';
import type { Command } from 'commander';
import type { Worker } from 'quittance';
import { addIntervention, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { consumerOf, inletOf, loadWorker } from '../load-worker.ts';
import { count, type Printing, print, progressOn } from '../output.ts';
import type { Terminal } from '../terminal.ts';

interface Options extends Intervention, Bulk, Printing {
  readonly consumer?: string;
  readonly destination?: string;
  readonly sharedTopic?: boolean;
  readonly allowRepeats?: boolean;
}

const IDS_SHOWN = 10;

const ADVICE: Readonly<Record<KeptBecause, string>> = {
  'outside-effect':
    'An outside effect exists or may exist, and the next consumer would repeat it. Let a worker finish it, or discard it. An unknown outcome must be resolved first.',
  'may-repeat':
    'It has run in part or may have, or its key was used before. Let a worker finish it, discard it, or add --allow-repeats.',
  running: 'A worker or another return has it. Stop the workers, and try again in a minute.',
  behind: 'An earlier message of its ordering key stays.',
  unreadable: "It cannot be decrypted or decoded just now. Check the ledger's encryption, and the consumer's codec.",
  refused: 'The broker did not take it. It is in custody as before.',
  unconfirmed: 'The broker may have it, so no worker will run it. Return it again, or discard it if it has arrived.',
  'not-tried': 'The broker was failing. Try again.',
};

export function addReturn(program: Command, terminal: Terminal): void {
  const command = program
    .command('return')
    .description("give a consumer's custody back to its broker, for a consumer that does not use this ledger")
    .argument('<file>', 'a module whose default export is a worker, which is not started')
    .option('--consumer <name>', "a consumer's name or one of its workflows, where the worker has several")
    .option('--destination <name>', 'another queue or topic of the same broker to send them to')
    .option('--shared-topic', 'send them to their topic, although its other subscribers then get them again')
    .option('--allow-repeats', 'also return messages that may have run in part; never those with an outside effect')
    .option('--dry-run', 'say what would go and what would stay, and send nothing')
    .option('--json', 'print the result as JSON');
  addIntervention(command).action(async (file: string, options: Options): Promise<void> => {
    const worker = await loadWorker(file);
    const result = await giveBack(worker, options, terminal).finally(() => worker['~options'].ledger.close());
    const { dryRun = false } = options;
    print(terminal, options, { ...result, dryRun }, () => linesOf(result, dryRun));
    if (dryRun || result.kept.length === 0) return;
    throw new CommandError(EXIT.unfinished, `Custody still holds ${count(result.kept.length, 'message')}.`);
  });
}

async function giveBack(worker: Worker, options: Options, terminal: Terminal): Promise<ReturnResult> {
  const { destination, sharedTopic, allowRepeats = false, dryRun } = options;
  const consumer = consumerOf(worker, options.consumer);
  const { ledger, consumers = [] } = worker['~options'];
  const { operating } = ledger['~store'];
  const taken = consumers.flatMap(({ name, source }) => [name ?? [], source.name].flat());
  const { name, knownAs } = await namesInLedger(consumer, taken, operating);
  const inlet = await inletOf(consumer.source, knownAs);
  try {
    if (inlet.shared && destination === undefined && !sharedTopic && !dryRun) {
      throw new CommandError(
        EXIT.usage,
        `Every subscriber of ${inlet.destinations.map(quoted).join(', ')} would get these messages again. ` +
          'Add --shared-topic if that is safe, or name a --destination that only this consumer reads.',
      );
    }
    return await operating.returnCustody({
      ...interventionOf(options),
      consumer: name,
      to: destination ?? inlet.destinations.join(', '),
      allowRepeats,
      dryRun,
      onProgress: progressOn(terminal),
      foresee: await worker['~reader'](consumer, name),
      publish: (messages) => inlet.publisher.publish(messages.map((each) => copyOf(each, inlet, destination))),
    });
  } finally {
    await inlet.publisher.close();
  }
}

/** The copy carries the message's id, so that it is the same operation if a worker ever gets it. */
function copyOf({ id, delivery }: Returning, inlet: Inlet, destination: string | undefined): OutgoingMessage {
  const { body, headers, orderingKey } = delivery;
  const plain = { id, destination: inlet.destinations[0] ?? '', body, headers, orderingKey };
  const copy = { ...plain, headers: headersWithId({ ...plain, id: idOf(delivery) || id }) };
  return { ...(inlet.asReceived?.(copy, delivery) ?? copy), ...(destination !== undefined && { destination }) };
}

function linesOf({ matched, done, kept }: ReturnResult, dryRun: boolean): string[] {
  const groups = [...groupBy(kept, ({ because }) => because)].flatMap(([because, messages]) => {
    const ids = messages.slice(0, IDS_SHOWN).map(({ custodyId }) => custodyId);
    const reasons = new Set(messages.slice(0, IDS_SHOWN).flatMap(({ reason }) => reason ?? []));
    return [
      `Kept (${because}): ${count(messages.length, 'message')}, id ${ids.join(', ')}${messages.length > IDS_SHOWN ? ', …' : ''}`,
      ...[ADVICE[because], ...reasons].map((line) => `  ${printable(line)}`),
    ];
  });
  const outcome = dryRun
    ? `${count(matched - kept.length, 'message')} would be returned, of ${matched} in custody. Nothing was sent.`
    : `${count(done, 'message')} returned, of ${matched} in custody.`;
  return [outcome, ...groups];
}
