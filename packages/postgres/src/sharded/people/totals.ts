import {
  type Arrivals,
  type Attention,
  type FailureGroup,
  groupBy,
  lagOf,
  type MissingShard,
  type Status,
  type WorkflowStatus,
} from '@quittance/core';

// How the shards' figures add up to those of one ledger.

export function sum<Item>(items: readonly Item[], of: (item: Item) => number | undefined): number {
  return items.reduce((total, item) => total + (of(item) ?? 0), 0);
}

/** One result for the items of each key, which it is given in the order of `rank`, the lowest first. */
export function combine<Item, Result>(
  items: readonly Item[],
  keyOf: (item: Item) => unknown,
  merge: (first: Item, same: readonly Item[]) => Result,
  rank: (item: Item) => number = () => 0,
): Result[] {
  const groups = groupBy(
    items.toSorted((a, b) => rank(a) - rank(b)),
    (item) => JSON.stringify(keyOf(item)),
  );
  return [...groups.values()].map((same) => merge(same[0] as Item, same));
}

export function latest(parts: ReadonlyArray<{ readonly at: Date }>): Date {
  return new Date(Math.max(...parts.map(({ at }) => +at)));
}

export function atLeastOf(
  parts: ReadonlyArray<{ readonly atLeast?: boolean | undefined }>,
  isPartial = false,
): { atLeast?: true } {
  return isPartial || parts.some(({ atLeast }) => atLeast) ? { atLeast: true } : {};
}

/** A missing shard itself needs a person, so that no reader takes the others' silence for "all clear". */
export function attentionOver(parts: readonly Attention[], missing: readonly MissingShard[]): Attention {
  const at = latest(parts);
  const isPartial = missing.length > 0;
  const down = isPartial ? [{ cause: 'shard-down' as const, count: missing.length, since: at }] : [];
  return {
    at,
    needsPerson: combine<Attention['needsPerson'][number], Attention['needsPerson'][number]>(
      [...parts.flatMap(({ needsPerson }) => needsPerson), ...down],
      ({ cause }) => cause,
      (oldest, same) => ({
        ...oldest,
        // A worker reports to every shard.
        count:
          oldest.cause === 'stalled' ? Math.max(...same.map(({ count }) => count)) : sum(same, ({ count }) => count),
        ...atLeastOf(same, isPartial && oldest.cause !== 'shard-down'),
      }),
      ({ since }) => +since,
    ),
    outbox: combine(
      parts.flatMap(({ outbox }) => outbox),
      ({ destination }) => destination,
      (oldest, same) => ({
        ...oldest,
        pending: sum(same, ({ pending }) => pending),
        blocked: sum(same, ({ blocked }) => blocked),
        ...atLeastOf(same, isPartial),
        ...(same.some(({ unrelayed }) => unrelayed) && { unrelayed: true as const }),
      }),
      ({ lagMs }) => -lagMs,
    ).sort((a, b) => (a.destination < b.destination ? -1 : 1)),
    ...(isPartial && { missingShards: missing }),
  };
}

/** Each worker reports to every shard, and a pause or a rebuild is on each. Those count once. */
export function statusOver(parts: readonly Status[], missing: readonly MissingShard[]): Status {
  const attention = attentionOver(parts, missing);
  const first = <Item>(item: Item): Item => item;
  const workers = combine(
    parts.flatMap((part) => part.workers),
    ({ id }) => id,
    first,
    ({ seenAt }) => -seenAt,
  );
  const rebuilds = combine(
    parts.flatMap((part) => part.rebuilds ?? []),
    ({ workflow, tenant }) => [workflow, tenant],
    first,
    ({ since }) => +since,
  );
  const lag = lagOf(workers, attention.at);
  return {
    ...attention,
    workflows: combine(
      parts.flatMap(({ workflows }) => workflows),
      ({ workflow }) => workflow,
      (oldest, same) => workflowOver(oldest, same, missing.length > 0),
      ({ oldestOpen }) => oldestOpen?.since.getTime() ?? Number.MAX_SAFE_INTEGER,
    ).sort((a, b) => (a.workflow < b.workflow ? -1 : 1)),
    workers: workers.sort((a, b) => +a.startedAt - +b.startedAt),
    pauses: combine(
      parts.flatMap(({ pauses }) => pauses),
      ({ kind, name }) => [kind, name],
      first,
      ({ since }) => +since,
    ),
    ...(rebuilds.length > 0 && { rebuilds }),
    ...(lag.length > 0 && { lag }),
  };
}

function workflowOver(oldest: WorkflowStatus, same: readonly WorkflowStatus[], isPartial: boolean): WorkflowStatus {
  const counts = combine(
    same.flatMap((each) => Object.entries(each.counts)),
    ([state]) => state,
    ([state], ofState) => [state, sum(ofState, ([, count]) => count)],
  );
  return {
    ...oldest,
    counts: Object.fromEntries(counts),
    compensated: sum(same, ({ compensated }) => compensated) || undefined,
    ...atLeastOf(same, isPartial),
  };
}

/** The shards may have been asked on either side of a span's end, so spans are matched by their time. */
export function arrivalsOver(parts: ReadonlyArray<readonly Arrivals[]>, spans: number): Arrivals[] {
  return combine(
    parts.flat(),
    ({ at }) => at,
    ({ at }, same) => ({
      at,
      done: sum(same, ({ done }) => done),
      open: sum(same, ({ open }) => open),
      failed: sum(same, ({ failed }) => failed),
      ...(same.some(({ estimated }) => estimated) && { estimated: true as const }),
    }),
    ({ at }) => +at,
  ).slice(-spans);
}

/** The largest first. `more` merges what a group has beside the fields of every `FailureGroup`. */
export function groupsOver<Group extends FailureGroup>(
  groups: readonly Group[],
  more: (same: readonly Group[]) => Partial<Group> = () => ({}),
): Group[] {
  return combine(
    groups,
    ({ id }) => id,
    (last, same) => ({
      ...last,
      count: sum(same, ({ count }) => count),
      firstAt: new Date(Math.min(...same.map(({ firstAt }) => +firstAt))),
      ...more(same),
    }),
    ({ lastAt }) => -lastAt,
  ).sort((a, b) => b.count - a.count || (a.id < b.id ? -1 : 1));
}
