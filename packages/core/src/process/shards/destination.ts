import { type Reading, refusedReading } from '../../custody/binding.ts';
import { Refusal } from '../../decode/refusal.ts';
import type { InFlight } from '../../delivery/in-flight.ts';
import type { Operation } from '../../delivery/operation.ts';
import { readOperation } from '../../delivery/read-operation.ts';
import { stepsFor } from '../../delivery/route.ts';
import { messageOf } from '../../errors.ts';
import { inReadingSlot } from '../../intake/acquire-slot.ts';
import type { ShardClient } from '../../ledger/shard-client.ts';
import type { Shards } from '../../ledger/shards.ts';
import { type Outcome, refused } from '../../settle/outcome.ts';
import type { ConsumerParts } from '../consumer-parts.ts';
import { wrongShardTerms } from './terms.ts';

/** Where the deployed code sends a message, or why it sends it nowhere. */
export type Destination = {
  /** Absent where nothing can be said of its steps. */
  readonly readings: readonly Reading[] | undefined;
} & (
  | {
      readonly shard: ShardClient;
      /** Those that can run, without their payloads. */
      readonly operations: readonly Operation[];
    }
  | { readonly shard?: undefined; readonly stopped: Outcome }
);

/** Reads every step of a message before any of them runs. Gives `undefined` if the delivery is cancelled first. */
export async function destinationOf(
  inFlight: InFlight,
  parts: ConsumerParts,
  shards: Shards,
): Promise<Destination | undefined> {
  const { decoding } = parts.buffer;
  const room = decoding.take(inFlight);
  if (room !== true && !(await parts.buffer.whileWaiting(inFlight, room))) return undefined;
  inFlight.hold(() => decoding.giveBack(inFlight));
  try {
    return await inReadingSlot(inFlight, parts, () => read(inFlight, parts, shards));
  } finally {
    inFlight.letGo();
  }
}

async function read(inFlight: InFlight, parts: ConsumerParts, shards: Shards): Promise<Destination> {
  const steps = await stepsFor(inFlight, parts);
  if (steps instanceof Refusal) {
    return { readings: steps.cause === 'unrouted' ? [] : undefined, stopped: refused(steps, inFlight) };
  }
  const readings: Reading[] = [];
  const operations: Operation[] = [];
  let refusal: Refusal | undefined;
  for (const step of steps) {
    const operation = await readOperation(inFlight, step, parts);
    const { workflow } = step.handler.policy;
    if (operation instanceof Refusal) {
      readings.push(refusedReading(workflow, operation.reason));
      refusal ??= operation;
    } else {
      readings.push({ workflow, identity: operation.identity });
      if (!refusal) operations.push({ ...operation, payload: undefined });
    }
  }
  if (refusal && operations.length === 0) return { readings, stopped: refused(refusal, inFlight) };

  const stop = (reason: string): Destination => ({
    readings,
    stopped: { kind: 'hand-over', terms: wrongShardTerms(reason) },
  });
  let named: ShardClient[];
  try {
    named = operations.map(({ identity }) => shards.of(identity.tenant));
  } catch (error) {
    return stop(parts.config.redact(messageOf(error)));
  }
  const [shard = shards.of('')] = named;
  if (named.every((each) => each === shard)) return { readings, shard, operations };
  const places = operations.map(({ identity }, index) => `${identity.workflow} on ${named[index]?.name}`);
  return stop(`Its handlers' tenants are on different shards (${places.join(', ')}), and one list runs on one shard.`);
}
