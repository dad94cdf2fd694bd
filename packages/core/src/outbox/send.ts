import { Buffer } from 'node:buffer';
import { ID_HEADER } from '../decode/delivery-info.ts';
import { decodeJson } from '../decode/json/read.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { Tracing } from '../observe/tracing.ts';
import type { Message } from '../ports/broker/delivery.ts';
import { groupBy } from '../ports/broker/group-by.ts';
import type { OutgoingMessage, Publisher, PublishResult } from '../ports/broker/publisher.ts';
import type { ClaimedEntry, SendRecord } from '../ports/ledger/outbox.ts';
import type { Runtime } from '../ports/runtime.ts';
import { safeReason } from '../privacy/reason.ts';
import { storable } from '../privacy/text.ts';
import { backoff, sleep } from '../time/waiting.ts';

/** A publisher owes its answer within 30 seconds. */
const PUBLISH_DEADLINE_MS = 35_000;
/** After this long no further wave starts, so that what has been confirmed is marked. */
const WAVES_MS = 500;
/** A key service can be away for a moment, so a message is not blocked the first time that it cannot be decrypted. */
const FAILURES_UNTIL_UNREADABLE = 5;
const ECHO_BYTES = 4096;

type Readable = Extract<ClaimedEntry, { readonly message: Message }>;

export interface Destination {
  readonly destination: string;
  readonly publisher: Publisher;
  readonly runtime: Runtime;
  readonly tracing: Tracing | undefined;
  /** Fires when nobody will wait for an answer any longer. */
  readonly abandoned: AbortSignal;
}

/**
 * Sends a claim's entries in waves of one entry per key, and gives a record for each. A broker may refuse one message
 * of a batch and take the next, so a key's next entry leaves only when the one before is confirmed.
 */
export async function send(
  target: Destination,
  entries: readonly ClaimedEntry[],
  may: () => boolean,
): Promise<SendRecord[]> {
  const records = new Map<string, SendRecord>();
  const lastWaveAt = target.runtime.now() + WAVES_MS;
  let lines = [...groupBy(entries, ({ line }) => line).values()];
  for (let step = 0; lines.length > 0 && may() && (step === 0 || target.runtime.now() < lastWaveAt); step++) {
    const wave = lines.flatMap((line) => line[step] ?? []);
    for (const record of await sendWave(target, wave)) records.set(record.id, record);
    lines = lines.filter((line) => step + 1 < line.length && records.get(line[step]?.id ?? '')?.kind === 'published');
  }
  return entries.map(({ id }) => records.get(id) ?? { id, kind: 'untouched' });
}

async function sendWave(target: Destination, wave: readonly ClaimedEntry[]): Promise<SendRecord[]> {
  const readable = wave.filter((entry) => 'message' in entry);
  const messages = readable.map(({ id, message: { body, headers, orderingKey } }): OutgoingMessage => {
    return { id, destination: target.destination, body, headers: [...headers, [ID_HEADER, id]], orderingKey };
  });
  const traced = messages.length === 0 ? undefined : target.tracing?.send(target.destination, messages);
  const results = messages.length === 0 ? [] : await publish(target, messages);
  const unconfirmed = results.find((result) => result?.status !== 'confirmed');
  traced?.end({}, unconfirmed && { type: unconfirmed.status });
  return [
    ...readable.map((entry, index) => recordOf(target.runtime, entry, results[index])),
    ...wave.flatMap((entry) => ('unreadable' in entry ? unsent(target.runtime, entry, entry.unreadable) : [])),
  ];
}

/** Never rejects. Whatever is not one verdict per message leaves them all unknown. */
async function publish(target: Destination, messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
  const answered = new AbortController();
  const giveUp = (): void => answered.abort();
  target.abandoned.addEventListener('abort', giveUp);
  try {
    const silence = sleep(target.runtime, PUBLISH_DEADLINE_MS, answered.signal);
    const results = await Promise.race([target.publisher.publish(messages), silence]);
    if (Array.isArray(results) && results.length === messages.length) return results;
    throw new Error('The publisher did not give one result for each message in time.');
  } catch (error) {
    return messages.map(() => ({ status: 'unknown', reason: messageOf(error) }));
  } finally {
    target.abandoned.removeEventListener('abort', giveUp);
    giveUp();
  }
}

function recordOf(runtime: Runtime, entry: Readable, result: PublishResult | undefined): SendRecord {
  const { id, message } = entry;
  if (result?.status === 'confirmed') {
    return { id, kind: 'published', brokerId: result.brokerId ? storable(String(result.brokerId)) : undefined };
  }
  const reason = withoutMessage(String(result?.reason ?? 'The publisher gave no verdict.'), message);
  if (result?.status !== 'refused') return { id, kind: 'unknown', reason, delayMs: delayOf(runtime, entry) };
  if (result.permanent) return { id, kind: 'blocked', reason, sent: true };
  return { id, kind: 'refused', reason, delayMs: delayOf(runtime, entry), sent: true };
}

function unsent(runtime: Runtime, entry: ClaimedEntry, why: string): SendRecord {
  const record = { id: entry.id, reason: safeReason(why, {}), sent: false };
  if (entry.failures >= FAILURES_UNTIL_UNREADABLE) return { ...record, kind: 'blocked' };
  return { ...record, kind: 'refused', delayMs: delayOf(runtime, entry) };
}

function delayOf(runtime: Runtime, { failures }: ClaimedEntry): number {
  return backoff(runtime, failures + 1, 100, 30_000);
}

/** A broker may echo what it refuses. */
function withoutMessage(reason: string, { body, headers, orderingKey }: Message): string {
  const text = (value: string | Uint8Array): string =>
    typeof value === 'string' ? value : Buffer.from(value.subarray(0, ECHO_BYTES)).toString();
  const json = decodeJson(body);
  const fields = json instanceof Refusal ? undefined : json;
  return safeReason(reason, {
    decoded: [text(body ?? ''), fields, orderingKey, ...headers.map(([, value]) => text(value))],
  });
}
