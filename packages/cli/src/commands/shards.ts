import { type Intervention, type Ledger, quoted } from '@quittance/core';
import type { Command } from 'commander';
import type { ShardedLedger } from 'quittance/postgres';
import { addIntervention, interventionOf } from '../arguments.ts';
import { CommandError, EXIT } from '../exit.ts';
import { addLedgerOptions, type LedgerOptions, withLedger } from '../ledger-options.ts';
import { print } from '../output.ts';
import type { Terminal } from '../terminal.ts';

type Options = LedgerOptions & Intervention;
type PlaceOptions = Options & { readonly tenant: string; readonly oldShardIsLost?: boolean };

type RetireOptions = Options & { readonly shard: string; readonly shardIsLost?: boolean };

export function addPlace(program: Command, terminal: Terminal): void {
  const command = program
    .command('place')
    .description("say that a tenant's data has moved to the shard that shardOf now names")
    .requiredOption('--tenant <tenant>', "the tenant; '' for the handlers that have none")
    .option('--old-shard-is-lost', 'go ahead without its evidence, and treat its old messages as after lost commits');
  addLedgerOptions(addIntervention(command)).action(async (options: PlaceOptions): Promise<void> => {
    const { tenant, oldShardIsLost } = options;
    const changed = await withLedger(options, (ledger) =>
      sharded(ledger).placeTenant({ tenant: tenant || undefined }, { ...interventionOf(options), oldShardIsLost }),
    );
    print(terminal, options, { changed }, () => [
      `${quoted(tenant)} ${changed ? 'is placed on its new shard' : 'was on that shard already'}. Its refused messages go on.`,
    ]);
  });
}

export function addRetire(program: Command, terminal: Terminal): void {
  const command = program
    .command('retire')
    .description('forget a shard that has no tenants, and that no running worker lists')
    .requiredOption('--shard <name>', 'its name')
    .option('--shard-is-lost', 'go ahead although it is not in shards, and give up its custody and outbox');
  addLedgerOptions(addIntervention(command)).action(async (options: RetireOptions): Promise<void> => {
    const { shard, shardIsLost } = options;
    const retired = await withLedger(options, (ledger) =>
      sharded(ledger).retireShard({ shard }, { ...interventionOf(options), shardIsLost }),
    );
    if (!retired) throw new CommandError(EXIT.notFound, `The ledger has no shard ${quoted(shard)}.`);
    print(terminal, options, { retired }, () => [`${quoted(shard)} is retired.`]);
  });
}

function sharded(ledger: Ledger): ShardedLedger {
  if ('placeTenant' in ledger) return ledger as ShardedLedger;
  throw new CommandError(EXIT.usage, 'This is for a sharded ledger. Name its file with --worker.');
}
