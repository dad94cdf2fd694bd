import {
  type Bulk,
  type BulkProgress,
  type BulkResult,
  type CustodyFilter,
  type Failures,
  hasCode,
  type Ledger,
  PREVIEWED_MESSAGES,
  type Preview,
  type Previewed,
} from '@quittance/core';
import type { Shard, Shards } from '../options.ts';
import type { Fanout } from './fanout.ts';
import { splitFilter } from './filters.ts';
import { idOn, splitId } from './ids.ts';
import { inBulk, totalOf } from './progress.ts';
import { atLeastOf, combine, groupsOver, latest, sum } from './totals.ts';

type BulkActions = Pick<Ledger, 'failures' | 'preview' | 'redriveAll' | 'discardAll' | 'resolveAll' | 'prune'>;

export function bulkActions(fan: Fanout): BulkActions {
  /** A preview's token lists the shards that it saw something on. The action is begun only if they all answer. */
  async function sweep<Decision extends Bulk & Previewed>(
    call: string,
    filter: CustodyFilter,
    decision: Decision,
    act: (ledger: Ledger, filter: CustodyFilter, decision: Decision) => Promise<BulkResult>,
  ): Promise<BulkResult> {
    const { shards, on } = await splitFilter(fan, call, filter);
    const tokens = decision?.preview === undefined ? undefined : tokensIn(fan.shards, call, decision.preview);
    if (tokens) await fan.requireUp([...tokens.keys()], 'Nothing was changed.');
    const results = await inBulk(fan, tokens ? [...tokens.keys()] : shards, decision, (shard, own) =>
      act(shard.ledger, on(shard), tokens ? { ...own, preview: tokens.get(shard) } : own),
    );
    return totalOf(results);
  }

  return {
    redriveAll: (...given) => sweep('redriveAll', ...given, (ledger, ...own) => ledger.redriveAll(...own)),
    discardAll: (...given) => sweep('discardAll', ...given, (ledger, ...own) => ledger.discardAll(...own)),
    resolveAll: (...given) => sweep('resolveAll', ...given, (ledger, ...own) => ledger.resolveAll(...own)),
    prune: async (options = {}) =>
      sum(await inBulk(fan, fan.all, options, ({ ledger }, own) => ledger.prune(own)), Number),

    async failures(filter = {}, options = {}): Promise<Failures> {
      const { shards, on } = await splitFilter(fan, 'failures', filter);
      const parts = await fan.read(shards, (ledger, shard) => ledger.failures(on(shard), options));
      const groups = groupsOver(
        parts.flatMap((part) => part.groups),
        (same) => ({
          trend: (same[0]?.trend ?? []).map((_, span) => sum(same, ({ trend }) => trend[span])),
          ...atLeastOf(same),
        }),
      );
      return { at: latest(parts), groups, ...atLeastOf(parts) };
    },

    async preview(filter, plan): Promise<Preview> {
      const { shards, on } = await splitFilter(fan, 'preview', filter);
      const look = (some: readonly Shard[], limitOf: (shard: Shard) => number | undefined): Promise<Preview[]> =>
        fan.read(some, async (ledger, shard) => {
          const seen = await ledger.preview(on(shard), { ...plan, limit: limitOf(shard) });
          return { ...seen, token: idOn(shard, seen.token) };
        });
      const parts = await look(shards, () => plan?.limit);
      if (plan.limit === undefined || sum(parts, sizeOf) <= plan.limit) return previewOver(parts);
      const shares = sharesOf(fan.shards, parts, plan.limit);
      return { ...previewOver(await look([...shares.keys()], (shard) => shares.get(shard))), limited: true };
    },
  };
}

function sizeOf({ matched, leftOut }: Preview): number {
  return matched + sum(leftOut, ({ why, count }) => (why === 'gone' ? 0 : count));
}

/** Divides a limit evenly among the shards, as far as each has messages for it. */
function sharesOf(shards: Shards, parts: readonly Preview[], limit: number): Map<Shard, number> {
  const shares = new Map<Shard, number>();
  let left = limit;
  for (const [index, part] of parts.toSorted((a, b) => sizeOf(a) - sizeOf(b)).entries()) {
    const share = Math.min(sizeOf(part), Math.floor(left / (parts.length - index)));
    if (share > 0) shares.set(splitId(shards, 'preview', part.token).shard, share);
    left -= share;
  }
  return shares;
}

function previewOver(parts: readonly Preview[]): Preview {
  const matching = parts.filter(({ matched }) => matched > 0);
  return {
    token: (matching.length > 0 ? matching : parts).map(({ token }) => token).join(),
    at: latest(parts),
    matched: sum(parts, ({ matched }) => matched),
    groups: groupsOver(parts.flatMap(({ groups }) => groups)),
    messages: parts
      .flatMap(({ messages }) => messages)
      .sort((a, b) => +a.storedAt - +b.storedAt)
      .slice(0, PREVIEWED_MESSAGES),
    leftOut: combine(
      parts.flatMap(({ leftOut }) => leftOut),
      ({ why }) => why,
      ({ why }, same) => ({ why, count: sum(same, ({ count }) => count) }),
    ),
    ...(parts.some(({ limited }) => limited) && { limited: true }),
  };
}

function tokensIn(shards: Shards, call: string, token: string): Map<Shard, string> {
  const parts = String(token)
    .split(',')
    .map((part) => splitId(shards, `${call}: preview`, part));
  return new Map(parts.map(({ shard, id }) => [shard, id]));
}

/** It has finished only if every shard of the preview says so. */
export async function progressOf(fan: Fanout, token: string): Promise<BulkProgress | undefined> {
  let tokens: Map<Shard, string>;
  try {
    tokens = tokensIn(fan.shards, 'progressOf', token);
  } catch (error) {
    if (hasCode(error, 'INVALID_OPTION')) return undefined;
    throw error;
  }
  const answers = await fan.read([...tokens.keys()], (ledger, shard) =>
    ledger['~store'].operating.progressOf(String(tokens.get(shard))),
  );
  const begun = answers.filter((each) => each !== undefined);
  const count = (state: BulkProgress['state']): number => begun.filter((each) => each.state === state).length;
  const state = count('running') > 0 ? 'running' : count('finished') === tokens.size ? 'finished' : 'stopped';
  return begun[0] && { ...begun[0], ...totalOf(begun), state };
}
