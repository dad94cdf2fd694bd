/** Names one operation. */
export interface OperationRef {
  readonly workflow: string;
  readonly key: string;
  readonly tenant?: string | undefined;
}

/** Names an operation's outside call. */
export interface CallRef extends OperationRef {
  /** The key that the call was sent under. Give it where `newKey` is used, so that an answer reaches no later call. */
  readonly idempotencyKey?: string | undefined;
}

/** Who acted and why. It is kept with the evidence. */
export interface Intervention {
  readonly by: string;
  readonly reason: string;
}

/** How an action on many things is run. */
export interface Bulk {
  /** Counts what would be changed, and changes nothing. */
  readonly dryRun?: boolean | undefined;
  readonly onProgress?: ((progress: BulkResult) => void) | undefined;
}

export interface BulkResult {
  readonly matched: number;
  /** Fewer than `matched` where something else got there first. */
  readonly done: number;
}
