import {
  type BulkResult,
  type EraseResult,
  type Incident,
  invalidOption,
  type Ledger,
  type Move,
  type MoveName,
  quoted,
} from '@quittance/core';
import type { Shard } from '../options.ts';
import { requirePlaced } from '../placements.ts';
import type { Fanout } from './fanout.ts';
import { withOwnId } from './ids.ts';
import { inBulk, totalOf } from './progress.ts';
import { sum } from './totals.ts';

type Changes = Pick<Ledger, 'move' | 'erase' | 'rebuild' | 'finishRebuild' | 'pause' | 'resume' | 'declareLoss'>;

/** The changes that several shards must each make. */
export function changes(fan: Fanout): Changes {
  const onAny = async (call: (ledger: Ledger) => Promise<boolean>): Promise<boolean> =>
    (await fan.change(fan.all, call)).includes(true);

  return {
    pause: (target, intervention) => onAny((ledger) => ledger.pause(target, intervention)),
    resume: (target, intervention) => onAny((ledger) => ledger.resume(target, intervention)),
    finishRebuild: (target, intervention) => onAny((ledger) => ledger.finishRebuild(target, intervention)),

    async move(from, to, decision): Promise<BulkResult> {
      const shards = await fan.ofTenant(from?.tenant);
      await fan.requireUp(shards, 'Nothing was moved.');
      await fan.read(shards, async (ledger, shard) => {
        const { matched } = await ledger.move(from, to, { ...decision, dryRun: true });
        refuseAcrossShards(fan, shard, from, to, matched);
      });
      const targets = to.tenant === undefined ? shards : [await shardForMove(fan, to.tenant, decision)];
      return totalOf(await inBulk(fan, targets, decision, ({ ledger }, own) => ledger.move(from, to, own)));
    },

    // Every shard's record of decisions may name the subject, and a tenant that has moved has left evidence behind.
    async erase(filter, decision): Promise<EraseResult> {
      await fan.requireUp(fan.all, 'Nothing was erased.');
      const found = await fan.read(fan.all, (ledger) => ledger.erase(filter, { ...decision, dryRun: true }));
      const results =
        decision.dryRun === true
          ? found
          : await inBulk(fan, fan.all, decision, ({ ledger }, own) => ledger.erase(filter, own));
      return {
        ...totalOf(results),
        messages: sum(results, ({ messages }) => messages),
        unattributed: sum(results, ({ unattributed }) => unattributed),
      };
    },

    async rebuild(target, intervention): Promise<void> {
      const shards = typeof target?.tenant === 'string' ? [fan.shards.of(target.tenant)] : fan.all;
      await fan.requireUp(shards, 'Nothing was rebuilt.');
      // One after another, since on Citus each shard's reset locks the same distributed tables.
      let turn: Promise<unknown> = Promise.resolve();
      await fan.change(shards, (ledger) => {
        turn = turn.catch(() => {}).then(() => ledger.rebuild(target, intervention));
        return turn;
      });
    },

    async declareLoss({ shard: name, ...declaration }): Promise<Incident> {
      const named = name === undefined ? undefined : fan.shards.named(name);
      if (name !== undefined && !named)
        throw invalidOption(`declareLoss: shard must be one of: ${fan.all.map((each) => each.name).join(', ')}.`);
      const [first] = await fan.change(named ? [named] : fan.all, async (ledger, shard) =>
        withOwnId(shard, await ledger.declareLoss(declaration)),
      );
      return first as Incident;
    },
  };
}

/** The name of a tenant is also the name of its traces, so this holds even where it has no operation left. */
function refuseAcrossShards(fan: Fanout, shard: Shard, from: MoveName, to: MoveName, matched: number): void {
  const target = to.tenant === undefined ? shard : fan.shards.of(to.tenant);
  if (target === shard || (matched === 0 && (from.tenant === undefined || fan.shards.of(from.tenant) !== shard)))
    return;
  throw invalidOption(
    `Nothing was moved: this work is on the shard ${shard.name}, and the tenant ${quoted(String(to.tenant))} belongs on ` +
      `${target.name}. An operation cannot change its shard. Finish it under its old name.`,
  );
}

async function shardForMove({ shards }: Fanout, tenant: string, { dryRun }: Move): Promise<Shard> {
  return dryRun ? shards.of(tenant) : requirePlaced(shards, tenant);
}
