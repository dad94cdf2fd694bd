import { hash } from 'node:crypto';
import { type BulkPlan, type CustodyFilter, invalidOption } from '@quittance/core';

/** What a preview could see. It is all in the token, so that a preview writes nothing. */
export interface Sight {
  readonly atMicros: string;
  /** The last custody id that it came to. */
  readonly lastId: string;
  /** As Postgres writes one: `xmin:xmax:xip,xip`. */
  readonly snapshot: string;
}

/** What was previewed. A token is refused for anything else. */
export interface Subject {
  /** The oids of the database and the custody table, which another ledger or a restored dump is unlikely to share. */
  readonly ledger: string;
  readonly filter: CustodyFilter;
  readonly plan: BulkPlan;
}

export function tokenOf({ atMicros, lastId, snapshot }: Sight, subject: Subject): string {
  const [xmin = 0n, ...later] = (snapshot.match(/\d+/g) ?? []).map(BigInt);
  const numbers = [BigInt(atMicros), BigInt(lastId), xmin, ...later.map((xid) => xid - xmin)];
  const sight = numbers.map((number) => number.toString(16)).join('-');
  return `${sight}-${checksum(sight, subject)}`;
}

export function sightOf(call: string, token: unknown, subject: Subject): Sight {
  const [, sight, sum] = /^((?:[\da-f]{1,16}-){3,}[\da-f]{1,16})-([\da-f]{10})$/.exec(String(token)) ?? [];
  if (sight === undefined) throw invalidOption(`${call}: preview is not a token that a preview gave. Copy all of it.`);
  if (sum !== checksum(sight, subject)) {
    throw invalidOption(
      `${call}: preview is of another action, filter or ledger. Give the same as for the preview, or preview again.`,
    );
  }
  const [atMicros, lastId, xmin = 0n, ...later] = sight.split('-').map((digits) => BigInt(`0x${digits}`));
  const [xmax, ...running] = later.map((offset) => xmin + offset);
  return { atMicros: String(atMicros), lastId: String(lastId), snapshot: `${xmin}:${xmax}:${running}` };
}

function checksum(sight: string, { ledger, filter, plan }: Subject): string {
  const given = Object.entries({ ...filter, custodyIds: filter.custodyIds?.toSorted() })
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const { action, separately = false, alreadyDone = false } = plan;
  return hash('sha256', JSON.stringify([sight, ledger, action, separately, alreadyDone, given])).slice(0, 10);
}
