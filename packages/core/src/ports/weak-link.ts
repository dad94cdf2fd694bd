/** A setting under which a message can be lost, repeated or forgotten. */
export interface WeakLink {
  /** Stable, for scripts. */
  readonly code: string;
  readonly problem: string;
  readonly fix: string;
}
