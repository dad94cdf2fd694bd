import { type CustodyFilter, groupBy } from '@quittance/core';
import { namedIds } from '../../admin/custody-filter.ts';
import type { Shard } from '../options.ts';
import type { Fanout } from './fanout.ts';
import { splitId } from './ids.ts';

/** The shards on which a filter can match, and that filter as each of them takes it. */
export interface SplitFilter {
  readonly shards: readonly Shard[];
  on(shard: Shard): CustodyFilter;
}

export async function splitFilter(fan: Fanout, call: string, filter: CustodyFilter): Promise<SplitFilter> {
  const { custodyId, custodyIds } = filter ?? {};
  if (custodyId !== undefined) {
    const { shard, id } = splitId(fan.shards, `${call}: custodyId`, custodyId);
    return { shards: [shard], on: () => ({ ...filter, custodyId: id }) };
  }
  if (!Array.isArray(custodyIds) || custodyIds.length === 0)
    return { shards: await shardsNamedBy(fan, filter), on: () => filter };
  const ids = custodyIds.map((id) => splitId(fan.shards, `${call}: custodyIds`, id));
  namedIds({ custodyIds: ids.map(({ id }) => id) }, call);
  const byShard = groupBy(ids, ({ shard }) => shard);
  return {
    shards: [...byShard.keys()],
    on: (shard) => ({ ...filter, custodyIds: (byShard.get(shard) ?? []).map(({ id }) => id) }),
  };
}

/** A row matches a tenant only through an operation on its own shard. A key with no tenant names the one that has none. */
export function shardsNamedBy(fan: Fanout, filter: Pick<CustodyFilter, 'key' | 'tenant'>): Promise<readonly Shard[]> {
  return fan.ofTenant(filter?.tenant ?? (filter?.key === undefined ? undefined : ''));
}
