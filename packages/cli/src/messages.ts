import { randomUUID } from 'node:crypto';
import { decodeJson, type Header, type OutgoingMessage, Refusal } from '@quittance/core';
import type { Command } from 'commander';
import { collect } from './arguments.ts';
import { CommandError, EXIT } from './exit.ts';
import { readLines } from './lines.ts';

export interface InputOptions {
  readonly input: string;
  readonly consumer?: string;
  readonly header?: readonly string[];
  readonly orderingKey?: string;
}

export type InputMessage = Omit<OutgoingMessage, 'destination'> & { readonly line: number };

export function addInput(command: Command): Command {
  return command
    .argument('<file>', 'a module whose default export is a worker')
    .requiredOption('--input <file>', 'one message on each line')
    .option('--consumer <name>', "a consumer's name or one of its workflows, where the worker has several")
    .option('--header <name=value>', 'a header for every message; may be repeated', collect)
    .option('--ordering-key <field>', 'the top-level JSON field that holds the ordering key')
    .option('--json', 'print the result as JSON');
}

/** All of the file is read and checked before anything is sent. */
export async function readMessages({ input, header = [], orderingKey }: InputOptions): Promise<InputMessage[]> {
  const headers = header.map((given): Header => {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(given) ?? [];
    if (name === undefined) throw new CommandError(EXIT.usage, 'Write each --header as name=value.');
    return [name, value];
  });
  return (await readLines(input)).map(({ number: line, body }) => ({
    line,
    id: randomUUID(),
    body,
    headers,
    orderingKey: orderingKey === undefined ? undefined : fieldOf(body, orderingKey, line),
  }));
}

function fieldOf(body: Uint8Array, field: string, line: number): string {
  const decoded = decodeJson(body);
  const value: unknown = decoded instanceof Refusal ? undefined : Reflect.get(Object(decoded), field);
  if (typeof value === 'number' || (typeof value === 'string' && value !== '')) return String(value);
  throw new CommandError(
    EXIT.failed,
    `Line ${line} is not JSON with text or a number in ${JSON.stringify(field)}. Nothing was sent.`,
  );
}
