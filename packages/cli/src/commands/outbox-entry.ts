import type { Ledger } from '@quittance/core';
import { Option } from 'commander';
import { FILTERS, interventionOf } from '../arguments.ts';
import { earlierDecision } from '../earlier.ts';
import { withLedger } from '../ledger-options.ts';
import type { Terminal } from '../terminal.ts';
import { conclude } from './conclusion.ts';
import type { TargetOptions } from './targets.ts';

const NOT_WITH_AN_ENTRY = ['id', 'all', 'preview', ...FILTERS, 'separately', 'alreadyDone', 'compensated'];

export function entryOption(): Option {
  return new Option(
    '--entry <id>',
    'an outbox entry that is blocked or not yet due, from `list outbox`, instead',
  ).conflicts(NOT_WITH_AN_ENTRY);
}

export async function unblock(
  terminal: Terminal,
  action: 'redrive' | 'discard',
  id: string,
  options: TargetOptions,
): Promise<void> {
  const { held, earlier } = await withLedger(options, async (ledger) => {
    const held = await (options.dryRun
      ? isHeld(ledger, id)
      : ledger.unblock({ id }, { action, ...interventionOf(options) }));
    return { held, earlier: held ? undefined : await earlierDecision(ledger, { entry: id }, { action }) };
  });
  const result = { matched: Number(held), done: Number(held && !options.dryRun) };
  const done = action === 'redrive' ? 'redriven' : 'discarded';
  conclude(terminal, options, true, result, {
    thing: 'outbox message',
    done,
    earlier,
    hint: 'Only a blocked entry can, or one that is not yet due. See: quittance list outbox',
  });
}

async function isHeld(ledger: Ledger, id: string): Promise<boolean> {
  const limit = 10_000;
  const entries = [...(await ledger.outbox({ state: 'blocked', limit })), ...(await ledger.outbox({ limit }))];
  return entries.some((entry) => entry.id === id && (entry.state === 'blocked' || entry.deliverAt !== undefined));
}
