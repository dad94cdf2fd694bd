import type { Coverage, MissingShard } from '../ports/ledger/coverage.ts';
import type { Ledger } from '../ports/ledger/ledger.ts';

/** `notAsked` are the other shards, where `ledger` is one shard's database. */
export function coverageOf(ledger: Ledger, notAsked: readonly string[] = []): Coverage<Ledger> {
  const reason = "Only one shard's database was named. To reach them all, use --worker <file>.";
  const missing = (): MissingShard[] => notAsked.map((shard) => ({ shard, reason }));
  return ledger['~withoutMissing']?.() ?? { ledger, missing };
}

/** Such as "the shards eu and us". */
export function shardsNamed(names: readonly string[]): string {
  return `the shard${names.length === 1 ? '' : 's'} ${new Intl.ListFormat('en-GB').format(names)}`;
}

/** What must stand beside an answer that lacks some shards. */
export function missingNotice(missing: readonly MissingShard[]): string {
  const reasons = [...new Set(missing.map(({ reason }) => reason))];
  return `This leaves out ${shardsNamed(missing.map(({ shard }) => shard))}. ${reasons.join(' ')}`;
}
