import { type CustodyRef, hasCode, type Ledger, type MissingShard, type OperationRef } from '@quittance/core';
import { checkName, latestOf, misconfigured } from '../members.ts';
import type { Shard, Shards } from '../options.ts';
import { splitId, withShardIds } from './ids.ts';
import {
  type Answer,
  errorOf,
  type Failure,
  isTrouble,
  missingOf,
  type Outcomes,
  requireDone,
  settle,
} from './outcomes.ts';
import { probe, whileAnswering } from './probe.ts';
import { hasNeverMoved, hasOperation } from './whereabouts.ts';

/** One call, as it is made on each shard. The ids in its answer get the shard's name. */
export type Call<Value> = (ledger: Ledger, shard: Shard) => Promise<Value>;

/** The few ways in which a person's call reaches the shards. None takes silence for an answer. */
export class Fanout {
  readonly shards: Shards;
  readonly all: readonly Shard[];
  /** Set where `read` passes over the shards that are down. They are kept here, and are not waited for again. */
  readonly #passedOver: Map<string, Failure> | undefined;

  constructor(shards: Shards, { passesOver }: { readonly passesOver: boolean }) {
    this.shards = shards;
    this.all = shards.all;
    this.#passedOver = passesOver ? new Map() : undefined;
  }

  get missing(): MissingShard[] {
    return missingOf([...(this.#passedOver?.values() ?? [])]);
  }

  /** Asks these shards side by side, and rejects only if none answers. */
  async readSome<Value>(
    targets: readonly Shard[],
    call: Call<Value>,
  ): Promise<{ answers: ReadonlyArray<Answer<Value>>; missing: readonly Failure[] }> {
    const watched: Call<Value> = (ledger, shard) => whileAnswering(shard, call(ledger, shard));
    const { answers, down, failed } = await run(await this.reach(targets), watched);
    const missing = [...down, ...failed.filter(isTrouble)];
    const refusal = failed.find((each) => !isTrouble(each));
    if (refusal && !(hasCode(refusal.error, 'NOT_FOUND') && missing.length > 0)) throw refusal.error;
    if (answers.length === 0 && missing.length > 0) throw errorOf(missing);
    for (const failure of missing) this.#passedOver?.set(failure.name, failure);
    return { answers, missing };
  }

  async read<Value>(targets: readonly Shard[], call: Call<Value>): Promise<Value[]> {
    const { answers, missing } = await this.readSome(targets, call);
    if (missing.length > 0 && !this.#passedOver) throw errorOf(missing);
    return answers.map(({ value }) => value);
  }

  /** Makes a change on each of these shards that answers. If that is not all of them, the error says where it was made. */
  async change<Value>(targets: readonly Shard[], call: Call<Value>): Promise<Value[]> {
    return requireDone(await run(await this.reach(targets), call));
  }

  /** For a change that must not be begun unless it can be finished. `refusal` is such as "Nothing was erased." */
  async requireUp(targets: readonly Shard[], refusal: string): Promise<void> {
    const { down } = await this.reach(targets);
    if (down.length > 0) throw errorOf(down, refusal);
  }

  async on<Value>(shard: Shard, call: Call<Value>): Promise<Value> {
    const { answers, down, failed } = await run(await this.reach([shard]), call);
    if (answers[0]) return answers[0].value;
    throw failed[0] && !isTrouble(failed[0]) ? failed[0].error : errorOf([...down, ...failed]);
  }

  async byId<Value>(
    option: string,
    row: CustodyRef,
    call: (ledger: Ledger, row: CustodyRef, shard: Shard) => Promise<Value>,
  ): Promise<Value> {
    const { shard, id } = splitId(this.shards, option, row?.custodyId);
    return this.on(shard, (ledger) => call(ledger, { custodyId: id }, shard));
  }

  /** Calls the shard that has the operation, or where none has, the one that would have it. */
  async byOperation<Value>(operation: OperationRef, call: Call<Value>): Promise<Value> {
    const candidates = await this.ofTenant(operation?.tenant ?? '');
    return this.on(await this.find(candidates, (shard) => hasOperation(shard, operation)), call);
  }

  /** The first of these shards that has something, or else simply the first. Rejects if one that is down may have it. */
  async find(candidates: readonly Shard[], has: (shard: Shard) => Promise<boolean>): Promise<Shard> {
    const first = candidates[0] as Shard;
    if (candidates.length === 1) return first;
    const { answers, missing } = await this.readSome(candidates, (_, shard) => has(shard));
    const found = answers.find(({ value }) => value);
    if (!found && missing.length > 0) throw errorOf(missing);
    return found?.shard ?? first;
  }

  /** The shards that can have a tenant's operations, its own first. Those of one that has moved stay where they were. */
  async ofTenant(tenant: string | undefined): Promise<readonly Shard[]> {
    const own = typeof tenant === 'string' ? shardIfAny(this.shards, tenant) : undefined;
    if (!own) return this.all;
    const isOnlyThere = await this.on(own, () => hasNeverMoved(own, String(tenant)));
    return isOnlyThere ? [own] : [own, ...this.all.filter((shard) => shard !== own)];
  }

  /** Which of these shards can be used. Asked of all, it also counts a member that `shards` lacks as down. */
  async reach(targets: readonly Shard[]): Promise<{ up: readonly Shard[]; down: readonly Failure[] }> {
    const { answers, failed } = await settle(targets, async (shard) => {
      const known = this.#passedOver?.get(shard.name);
      return known ? Promise.reject(known.error) : probe(shard);
    });
    const { members } = latestOf(answers.flatMap(({ value }) => value ?? []));
    const named = await settle(
      answers.map(({ shard }) => shard),
      async (shard) => checkName(shard.name, answers.find((each) => each.shard === shard)?.value?.id ?? '', members),
    );
    const unlisted = members
      .filter(({ name }) => targets.length === this.all.length && !this.shards.named(name))
      .map(({ name }) => ({ name, error: misconfigured('It is not in `shards`. Put it back, or retire it.') }));
    return { up: named.answers.map(({ shard }) => shard), down: [...failed, ...named.failed, ...unlisted] };
  }
}

/** A person may ask about a tenant that `shardOf` has never heard of. */
function shardIfAny(shards: Shards, tenant: string): Shard | undefined {
  try {
    return shards.of(tenant);
  } catch {
    return undefined;
  }
}

async function run<Value>(
  { up, down }: { up: readonly Shard[]; down: readonly Failure[] },
  call: Call<Value>,
): Promise<Outcomes<Value>> {
  const { answers, failed } = await settle(up, async (shard) => withShardIds(shard, await call(shard.ledger, shard)));
  // A shard that has joined lately does not know the names of earlier workflows and consumers.
  return { answers, down, failed: failed.filter(({ error }) => answers.length === 0 || !hasCode(error, 'NOT_FOUND')) };
}
