import {
  type ActionFilter,
  type ActionRecord,
  type CustodyEntry,
  compareHits,
  type Incident,
  type Ledger,
  type OperationSummary,
  type OutboxEntry,
  type SearchResult,
} from '@quittance/core';
import { checkEntryId } from '../../admin/outbox.ts';
import type { Shard } from '../options.ts';
import type { Fanout } from './fanout.ts';
import { shardsNamedBy, splitFilter } from './filters.ts';
import { splitId, withOwnId } from './ids.ts';
import { type Listed, pageOf, type ShardedList } from './paging.ts';
import { entryTimes } from './whereabouts.ts';

type Lists = Pick<Ledger, 'list' | 'custody' | 'actions' | 'outbox' | 'incidents' | 'search'>;

export function lists(fan: Fanout): Lists {
  const of = (call: string): Pick<ShardedList<never>, 'call' | 'locate'> => ({
    call,
    locate: (id) => splitId(fan.shards, `${call}: after`, id),
  });

  return {
    async list(filter = {}): Promise<OperationSummary[]> {
      return pageOf(
        fan,
        {
          ...of('list'),
          shards: await fan.ofTenant(filter.tenant),
          read: async ({ ledger }, page) =>
            (await ledger.list({ ...filter, ...page })).map((item) => ({
              item,
              position: item.cursor,
              rank: -item.since,
            })),
        },
        filter,
      );
    },

    async custody(filter = {}): Promise<CustodyEntry[]> {
      const { shards, on } = await splitFilter(fan, 'custody', filter);
      return pageOf(
        fan,
        {
          ...of('custody'),
          shards,
          read: async (shard, page) =>
            (await shard.ledger.custody({ ...on(shard), ...page })).map((item) => ({
              item,
              position: item.custodyId,
              rank: +item.storedAt,
            })),
        },
        filter,
      );
    },

    async actions(filter = {}): Promise<ActionRecord[]> {
      const { shards, own } = await splitActionFilter(fan, filter);
      return pageOf(
        fan,
        {
          ...of('actions'),
          shards,
          read: async (shard, page) =>
            (await shard.ledger.actions({ ...own, ...page })).map((item) => ({
              item: { ...withOwnId(shard, item), shard: shard.name },
              position: item.id,
              rank: -item.at,
            })),
        },
        filter,
      );
    },

    async outbox(filter = {}): Promise<OutboxEntry[]> {
      return pageOf(
        fan,
        {
          call: 'outbox',
          shards: fan.all,
          locate: async (id) => ({ shard: await shardOfEntry(fan, 'outbox: after', id), id: id.toLowerCase() }),
          async read(shard, page): Promise<Array<Listed<OutboxEntry>>> {
            const entries = await shard.ledger.outbox({ ...filter, ...page });
            // Their ages are as of different moments on each shard.
            const times = await entryTimes(
              shard,
              entries.map(({ id }) => id),
            );
            return entries.map((item) => ({
              item: { ...item, shard: shard.name },
              position: item.id,
              rank: times.get(item.id) ?? 0,
            }));
          },
        },
        filter,
      );
    },

    async incidents(filter = {}): Promise<Incident[]> {
      const found = await fan.read(fan.all, async (ledger, shard) =>
        (await ledger.incidents(filter)).map((incident) => withOwnId(shard, incident)),
      );
      return found
        .flat()
        .sort((a, b) => +a.since - +b.since)
        .slice(0, filter.limit ?? 100);
    },

    async search(text, options = {}): Promise<SearchResult> {
      // A message that has no operation can be on any shard.
      const found = await fan.read(fan.all, (ledger) => ledger.search(text, options));
      const { limit = 50 } = options;
      const operations = found.flatMap((each) => each.operations).sort(compareHits);
      // An erasure, and a tenant's move, leave the same trace on several shards.
      const traces = new Map(found.flatMap((each) => each.traces).map((trace) => [JSON.stringify(trace), trace]));
      return {
        operations: operations.slice(0, limit),
        messages: found.flatMap(({ messages }) => messages),
        traces: [...traces.values()].filter(
          ({ workflow, tenant }) =>
            !operations.some((hit) => hit.matched === 'key' && hit.workflow === workflow && hit.tenant === tenant),
        ),
        more: operations.length > limit || found.some(({ more }) => more),
        incomplete: found.length < fan.all.length || found.some(({ incomplete }) => incomplete),
      };
    },
  };
}

export async function shardOfEntry(fan: Fanout, option: string, id: string): Promise<Shard> {
  checkEntryId(option, id);
  return fan.find(fan.all, async (shard) => (await entryTimes(shard, [id])).size > 0);
}

async function splitActionFilter(
  fan: Fanout,
  filter: ActionFilter,
): Promise<{ shards: readonly Shard[]; own: ActionFilter }> {
  const ids = (['id', 'custodyId', 'incident'] as const)
    .filter((field) => filter[field] !== undefined)
    .map((field) => ({ field, ...splitId(fan.shards, `actions: ${field}`, filter[field]) }));
  const shards = ids.length === 0 ? await shardsNamedBy(fan, filter) : fan.all;
  return {
    shards: shards.filter((shard) => ids.every((id) => id.shard === shard)),
    own: { ...filter, ...Object.fromEntries(ids.map(({ field, id }) => [field, id])) },
  };
}
