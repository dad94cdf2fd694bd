import type { LedgerFacts, WeakLink } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { HAS_CITUS } from '../migrations/citus.ts';

/** Citus's own recovery runs once a minute by default. */
const OVERDUE = '5 minutes';

interface Node {
  readonly recovers: boolean;
  readonly overdue: number;
}

const NODE: Query<Node> = {
  text: `
      select current_setting('citus.recover_2pc_interval') !~ '^(-1|0)$' as recovers,
             (select count(*)::int from pg_prepared_xacts
               where database = current_database() and starts_with(gid, 'citus_')
                 and prepared < now() - interval '${OVERDUE}') as overdue`,
};

/** What matters once a handler's writes can land on another node than its evidence. Nothing, on plain Postgres. */
export async function citusFacts(db: LedgerDb): Promise<Omit<LedgerFacts, 'durability'>> {
  const [[found]] = await db.transact([{ text: `select where ${HAS_CITUS}` }]);
  const [[node]] = found ? await db.transact([NODE]) : [[]];
  if (!node) return { weakLinks: [], unknown: [] };
  return {
    weakLinks: [...judge(node)],
    unknown: ["what a commit survives on the Citus nodes that hold handlers' rows and none of this worker's ledgers"],
  };
}

function* judge({ recovers, overdue }: Node): Generator<WeakLink> {
  if (!recovers) {
    yield {
      code: 'citus-recovery-off',
      problem:
        'Citus does not recover two-phase commits from this node. After a crash, the rows of an acknowledged message can stay uncommitted, and locked, on another node.',
      fix: "Set citus.recover_2pc_interval = '60s' or less.",
    };
  }
  if (overdue > 0) {
    yield {
      code: 'citus-commits-unfinished',
      problem: `${overdue} of Citus's two-phase commits have waited on this node for over ${OVERDUE}. Their rows are locked and not visible, though their messages may be acknowledged.`,
      fix: 'Bring back the node that began them, and run `select recover_prepared_transactions()` there. Never roll one back by hand.',
    };
  }
}
