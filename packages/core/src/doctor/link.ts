import type { WeakLink } from '../ports/weak-link.ts';

/** One party in the chain of responsibility for a message. */
export interface Link {
  readonly holder: 'broker' | 'worker' | 'provider' | 'ledger' | 'person';
  /** The consumer or the workflow. Absent for the ledger, which all of them share. */
  readonly name: string | undefined;
  /** What it answers for, in a sentence or two. */
  readonly duty: string;
  readonly weakLinks: readonly WeakLink[];
  /** What could not be read, each with the reason. Nothing is assumed of it. */
  readonly unknown: readonly string[];
}
