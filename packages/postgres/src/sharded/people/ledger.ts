import type { Ledger, Status } from '@quittance/core';
import { bulkActions } from './bulk.ts';
import { changes } from './changes.ts';
import type { Fanout } from './fanout.ts';
import { splitId } from './ids.ts';
import { importKeys } from './import.ts';
import { lists, shardOfEntry } from './lists.ts';
import { missingOf } from './outcomes.ts';
import { statusOver } from './totals.ts';

/** A sharded ledger as people use it. Each shard's own ledger checks the arguments, but for the ids. */
export function peopleOn(fan: Fanout): Omit<Ledger, 'migrate' | 'close' | '~store'> {
  return {
    ...lists(fan),
    ...bulkActions(fan),
    ...changes(fan),
    import: (keys, decision) => importKeys(fan, keys, decision),
    complete: (call, answer) => fan.byOperation(call, (ledger) => ledger.complete(call, answer)),
    resolve: (operation, decision) => fan.byOperation(operation, (ledger) => ledger.resolve(operation, decision)),
    discard: (row, decision) => fan.byId('discard: custodyId', row, (ledger, own) => ledger.discard(own, decision)),

    redrive: (target, decision) =>
      target instanceof Object && 'custodyId' in target
        ? fan.byId('redrive: custodyId', target, (ledger, own) => ledger.redrive(own, decision))
        : fan.byOperation(target, (ledger) => ledger.redrive(target, decision)),

    inspect: (operation) =>
      fan.byOperation(operation, async (ledger, { name }) => {
        const evidence = await ledger.inspect(operation);
        return evidence && { ...evidence, shard: name };
      }),

    async status(options): Promise<Status> {
      const { answers, missing } = await fan.readSome(fan.all, (ledger) => ledger.status(options));
      return statusOver(
        answers.map(({ value }) => value),
        missingOf(missing),
      );
    },

    async dismiss(incident, decision): Promise<boolean> {
      const { shard, id } = splitId(fan.shards, 'dismiss: id', incident?.id);
      return fan.on(shard, (ledger) => ledger.dismiss({ id }, decision));
    },

    unblock: async (entry, decision) =>
      fan.on(await shardOfEntry(fan, 'unblock: id', entry?.id), (ledger) => ledger.unblock(entry, decision)),
  };
}
