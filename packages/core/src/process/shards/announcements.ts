import type { InFlight } from '../../delivery/in-flight.ts';
import type { Operation } from '../../delivery/operation.ts';
import type { ShardClient } from '../../ledger/shard-client.ts';
import type { Shards } from '../../ledger/shards.ts';

// A deploy may give a message a tenant on another shard while the one that has its outside call is away. So before a
// shard may make a call, a second shard is told. With one shard away, the rest then know of every call that it has.

/** Tells the next shard that answers. If none does, it gives a shard to wait for. */
export async function announceCalls(
  { delivery: message }: InFlight,
  { all }: Shards,
  own: ShardClient,
  operations: readonly Operation[],
): Promise<ShardClient | undefined> {
  const retentions = operations.filter(isCall).map(({ handler }) => handler.policy.retentionMs);
  if (retentions.length === 0) return undefined;
  const call = { message, shard: own.name, retentionMs: Math.max(...retentions) };
  const index = all.indexOf(own);
  const others = [...all.slice(index + 1), ...all.slice(0, index)];
  for (const other of others) if (await other.ask(() => other.announcements.add(call))) return undefined;
  // Of two shards, each would otherwise stop whenever the other is away.
  return others.length > 1 ? others[0] : undefined;
}

/** Of the shards that could not say what a message is bound to, one that may have made a call for it. */
export async function silentCaller(
  { delivery: message }: InFlight,
  { all }: Shards,
  silent: readonly ShardClient[],
  operations: readonly Operation[],
): Promise<ShardClient | undefined> {
  const [suspect] = silent;
  if (!suspect) return undefined;
  // One of them may have had the other's announcement.
  if (silent.length > 1) return operations.some(isCall) ? suspect : undefined;
  const others = all.filter((shard) => shard !== suspect);
  const announced = await Promise.all(
    others.map((other) => other.ask(() => other.announced.add({ message, shard: suspect.name }))),
  );
  return announced.every((answer) => answer === false) ? undefined : suspect;
}

function isCall({ handler }: Operation): boolean {
  return handler.kind === 'external';
}
