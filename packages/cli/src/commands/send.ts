import { type Publisher, type PublishResult, printable, quoted } from '@quittance/core';
import type { Command } from 'commander';
import { CommandError, EXIT } from '../exit.ts';
import { consumerOf, inletOf, loadWorker } from '../load-worker.ts';
import { addInput, type InputMessage, type InputOptions, readMessages } from '../messages.ts';
import { count, type Printing, print, progressOn } from '../output.ts';
import type { Terminal } from '../terminal.ts';

const BATCH = 200;

type Options = InputOptions & Printing & { readonly destination?: string };
type Failure = Exclude<PublishResult, { status: 'confirmed' }> & { readonly line: number };

export function addSend(program: Command, terminal: Terminal): void {
  addInput(program.command('send'))
    .description("publish a file of messages to a consumer's source")
    .option('--destination <name>', 'which topic, where the source has several')
    .action(async (file: string, options: Options): Promise<void> => {
      const messages = await readMessages(options);
      const { source } = consumerOf(await loadWorker(file), options.consumer);
      const { publisher, destinations } = await inletOf(source);
      const [destination, another] = destinations.filter((name) => name === (options.destination ?? name));
      if (destination === undefined || another !== undefined) {
        throw new CommandError(EXIT.usage, `Choose one --destination: ${destinations.map(quoted).join(', ')}.`);
      }

      const { sent, failures } = await publishAll(publisher, destination, messages, terminal).finally(() =>
        publisher.close(),
      );
      const unsent = messages.length - sent - failures.length;
      print(terminal, options, { sent, unsent, failures }, () => [
        ...failures.map(({ line, status, reason }) => printable(`Line ${line}: ${status}: ${reason}`)),
        `${count(sent, 'message')} sent to ${quoted(source.name)}.`,
      ]);
      if (failures.length === 0) return;
      const rest = unsent > 0 ? `, and those from line ${messages.at(-unsent)?.line} on were not tried` : '';
      throw new CommandError(
        EXIT.unfinished,
        `The broker did not confirm ${count(failures.length, 'message')}${rest}.`,
      );
    });
}

/** It stops after a batch that failed for a passing cause, since the rest would only do the same. */
async function publishAll(
  publisher: Publisher,
  destination: string,
  messages: readonly InputMessage[],
  terminal: Terminal,
): Promise<{ sent: number; failures: Failure[] }> {
  const onProgress = progressOn(terminal);
  const failures: Failure[] = [];
  let sent = 0;
  for (let start = 0; start < messages.length; start += BATCH) {
    const batch = messages.slice(start, start + BATCH);
    const results = await publisher.publish(batch.map(({ line: _line, ...message }) => ({ ...message, destination })));
    for (const [index, result] of results.entries()) {
      if (result.status === 'confirmed') sent++;
      else failures.push({ ...result, line: batch[index]?.line ?? 0 });
    }
    onProgress({ done: sent, matched: messages.length });
    if (failures.some((failure) => failure.status === 'unknown' || !failure.permanent)) break;
  }
  return { sent, failures };
}
