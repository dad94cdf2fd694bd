import { type Coverage, hasCode, type Ledger, type MissingShard, missingNotice } from '@quittance/core';
import { CommandError, EXIT } from './exit.ts';

/** The shards that one command's answers have left out. It then neither ends well, nor says that it found nothing. */
export class LeftOut {
  /** Set for a command that changes something. The ledger itself fails a change that a shard has not made. */
  isChange = false;
  coverage: Coverage<Ledger> | undefined;

  /** Those that belong beside what the command prints. */
  get shards(): MissingShard[] {
    return this.isChange ? [] : (this.coverage?.missing() ?? []);
  }

  /** Ends as `command` does, unless that would claim too much. */
  async after(command: Promise<unknown>): Promise<void> {
    let missing: MissingShard[];
    try {
      await command;
      missing = this.shards;
    } catch (error) {
      missing = isNotFound(error) ? (this.coverage?.missing() ?? []) : [];
      if (missing.length === 0) throw error;
    }
    if (missing.length > 0)
      throw new CommandError(EXIT.failed, `The answer is not complete. ${missingNotice(missing)}`);
  }
}

export function isNotFound(error: unknown): boolean {
  return error instanceof CommandError ? error.exitCode === EXIT.notFound : hasCode(error, 'NOT_FOUND');
}
