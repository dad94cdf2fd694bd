export interface RetentionStore {
  /**
   * Removes up to `limit` finished operations whose retention has passed, with all their evidence, and leaves a
   * tombstone for each or raises its workflow's watermark. Says whether more may be due. Safe from many workers at
   * once. It never writes an operation that has an owner. `pruned` counts operations, and can be 0 while there is
   * `more`.
   */
  prune(limit: number): Promise<{ readonly pruned: number; readonly more: boolean }>;
}
