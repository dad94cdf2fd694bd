import { type Incident, invalidOption, type LossDeclaration } from '@quittance/core';
import type { LedgerDb, Query } from '../database/ledger-db.ts';
import { revive, type Stored } from '../database/stored-json.ts';
import { refuseOlderWorkers, requireCurrentSchema } from '../migrations/version.ts';
import { listed, lossIncidents } from './incidents.ts';
import { checkDecision } from './intervention.ts';

const BAD_SINCE = "declareLoss: since must be a valid Date, from 1970 up to now by the ledger's clock.";

/** Records a loss that ends now, beside any that workers have noticed. */
export async function declareLoss(db: LedgerDb, declaration: LossDeclaration): Promise<Incident> {
  checkDecision('declareLoss', declaration, 'since');
  const { since, by, reason } = declaration;
  if (!(since?.getTime?.() >= 0)) throw invalidOption(BAD_SINCE);
  await requireCurrentSchema(db);
  await refuseOlderWorkers(db, 'The loss was not declared');
  const s = db.schema.sql;
  const query: Query<{ incident: Stored<Incident> }> = {
    text: `
      with declared as (
        insert into ${s}.losses (since, until, reason)
        select since, clock_timestamp(), 'A person has declared that the ledger lost commits: ' || $2::text
        from to_timestamp($3::float8 / 1000) since where since <= clock_timestamp()
        returning *
      ), noted as (
        insert into ${s}.actions (action, actor, reason, terms, done)
        select 'declare-loss', $1::text, $2, json_build_object('incident', 'loss-' || id, 'since', $4::text), 1 from declared
      )
      ${listed(s, lossIncidents(s, 'declared'))}`,
    values: [by, reason, since.getTime(), since.toISOString()],
  };
  const [[row]] = await db.transact([query]);
  if (!row) throw invalidOption(BAD_SINCE);
  return revive(row.incident);
}
