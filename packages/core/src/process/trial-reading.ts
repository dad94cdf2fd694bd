import { Refusal } from '../decode/refusal.ts';
import type { InFlight } from '../delivery/in-flight.ts';
import { readOperation } from '../delivery/read-operation.ts';
import { stepsFor } from '../delivery/route.ts';
import { inReadingSlot } from '../intake/acquire-slot.ts';
import type { FreeSlot } from '../limits/share.ts';
import { isNearLimit } from '../ports/broker/scope.ts';
import type { ClaimedRow, RowCrashes } from '../ports/ledger/custody.ts';
import { trialFor } from '../reserve/crashes.ts';
import { type Outcome, RELEASE_NOW, refused } from '../settle/outcome.ts';
import type { ConsumerParts } from './consumer-parts.ts';
import { judgeDraft } from './draft.ts';

const YIELD_MS = 1_000;
const MOST_YIELDS = 10;
const CLEARED: RowCrashes = { lapses: 0, loneReadings: 0 };
const DEADLY =
  'Its worker died or froze while it read this message and ran nothing else. Look at the codec, the route, the schema and the key.';

/**
 * Decodes a custody row whose claims keep running out, and records that the worker survived. No reservation can count
 * such a crash, since it comes before any. A person's draft is only ever read on trial. Gives an outcome unless the
 * message may go on.
 */
export async function trialReading(
  inFlight: InFlight,
  row: ClaimedRow,
  parts: ConsumerParts,
): Promise<Outcome | undefined> {
  if (row.isDraft) return judgeDraft(inFlight, row, parts);
  await yieldToBroker(inFlight, row, parts);
  const { claim, crashes } = row;
  const trial = trialFor(crashes);
  if (trial === 'none') return undefined;
  if (trial === 'failed') return refused(new Refusal('malformed', DEADLY), inFlight);

  const note = (now: RowCrashes): Promise<boolean> => parts.ledger.rowCrashes.add({ claim, crashes: now });
  const read = async (): Promise<boolean> => {
    await readSteps(inFlight, parts);
    // A cancellation may have cut its codec short.
    return note(inFlight.cancelled ? crashes : CLEARED);
  };
  if (trial === 'in-company') return (await readInCompany(inFlight, parts, read)) ? undefined : RELEASE_NOW;

  const freeSlot = await parts.buffer.whileWaiting(
    inFlight,
    inFlight.wait<FreeSlot>((grant) => parts.slots.request(1, grant)),
  );
  if (!freeSlot) return RELEASE_NOW;
  inFlight.hold(freeSlot);
  try {
    const isOurs = await note({ ...crashes, loneReadings: crashes.loneReadings + 1 });
    return isOurs && (await read()) ? undefined : RELEASE_NOW;
  } finally {
    inFlight.letGo();
  }
}

/**
 * A row that may have killed a worker comes back at the same moment as all that the broker had given that worker, and each
 * crash spends a delivery of those. So they get time to run, or to be stored if they are near their limit.
 */
async function yieldToBroker(inFlight: InFlight, { crashes, waited }: ClaimedRow, parts: ConsumerParts): Promise<void> {
  const { scope, buffer, runtime } = parts;
  const isSuspect = crashes.lapses > 0 || (waited.cause === 'near-limit' && waited.ms < YIELD_MS);
  if (!isSuspect || scope.deliveryLimit === undefined) return;
  const isAtRisk = ({ row, delivery }: InFlight): boolean => !row && isNearLimit(scope, delivery);
  for (let yields = 0; yields === 0 || (yields < MOST_YIELDS && buffer.some(isAtRisk)); yields++) {
    await buffer.whileWaiting(
      inFlight,
      inFlight.wait<void>((done) => runtime.after(YIELD_MS, done)),
    );
  }
}

async function readInCompany(
  inFlight: InFlight,
  parts: ConsumerParts,
  read: () => Promise<boolean>,
): Promise<boolean | undefined> {
  const { decoding } = parts.buffer;
  if (!(await decoding.take(inFlight))) return undefined;
  inFlight.hold(() => decoding.giveBack(inFlight));
  try {
    return await inReadingSlot(inFlight, parts, read);
  } finally {
    inFlight.letGo();
  }
}

/** Runs all the code that comes before a reservation. What it refuses is found again when the message is processed. */
async function readSteps(inFlight: InFlight, parts: ConsumerParts): Promise<void> {
  const steps = await stepsFor(inFlight, parts);
  if (steps instanceof Refusal) return;
  for (const step of steps) await readOperation(inFlight, step, parts);
}
