// While a workflow is being rebuilt, each of its operations that finished before the start runs once more, when its
// message comes. Nothing of the workflow is pruned meanwhile, so every trace of pruning is from before the start too.
// `rebuilt` marks such an operation for good, and workers then drop whatever of its work would leave the database.

/** SQL for when the rebuild began that covers the workflow and tenant of row `alias`, or null. */
export function rebuildingSince(s: string, alias: string): string {
  return `(select r.since from ${s}.rebuilds r
           where r.workflow = ${alias}.workflow and coalesce(r.tenant = ${alias}.tenant, true))`;
}
