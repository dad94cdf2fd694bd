import type { Foreseen, ReturnRequest, ReturnResult } from '@quittance/core';
import type { Shard } from '../options.ts';
import type { Fanout } from './fanout.ts';
import { inBulk, totalOf } from './progress.ts';

export async function returnCustody(fan: Fanout, request: ReturnRequest): Promise<ReturnResult> {
  await fan.requireUp(fan.all, 'Nothing was returned.');
  const results = await inBulk(fan, fan.all, request, (shard, own) =>
    shard.ledger['~store'].operating.returnCustody({
      ...own,
      async foresee(delivery): Promise<readonly Foreseen[]> {
        const foreseen = await request.foresee(delivery);
        for (const each of foreseen) await refuseIfKnownElsewhere(fan, shard, each);
        return foreseen;
      },
    }),
  );
  return { ...totalOf(results), kept: results.flatMap(({ kept }) => kept) };
}

/** A shard judges a message by its own evidence alone, and a copy of the message may have run on another. */
async function refuseIfKnownElsewhere(fan: Fanout, holder: Shard, { identity }: Foreseen): Promise<void> {
  const { name, ledger } = fan.shards.of(identity.tenant);
  if (name === holder.name) return;
  if ((await ledger.inspect(identity)) ?? (await ledger['~store'].operating.traceOf(identity)))
    throw new Error(`Its key is known on the shard ${name}. Redrive it, so that a worker takes it there.`);
}
