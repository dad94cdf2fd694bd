import type { SQSClient } from '@aws-sdk/client-sqs';
import { groupBy, type OutgoingMessage, type PublishResult } from '@quittance/core';
import { BATCH_SIZE } from './batch.ts';
import { CALL_DEADLINE_MS } from './connection.ts';
import { type Entry, MAX_BYTES, toEntry } from './entry.ts';
import type { QueueAddress } from './queue-address.ts';
import { sendBatch } from './send.ts';

/** A publish has 30 seconds, and a batch can take two calls: together, then each entry alone. */
const LAST_START_MS = 29_000 - 2 * CALL_DEADLINE_MS;
const PARALLEL_CALLS = 16;

/** The messages that must go one after another, by their positions. Only a FIFO queue has sequences of more than one. */
type Sequence = Array<{ readonly position: number; readonly message: OutgoingMessage }>;

function sequencesOf(messages: readonly OutgoingMessage[], fifo: boolean): Sequence[] {
  const placed = messages.map((message, position) => ({ position, message }));
  const sequences = groupBy(placed, ({ position, message }) => (fifo ? message.orderingKey : undefined) ?? position);
  return [...sequences.values()];
}

/**
 * Sends messages to one queue. SQS can fail one entry of a batch and take the next, so a batch holds at most one
 * message of an ordering key, and the next of that key waits for its confirmation.
 */
export async function dispatch(
  client: SQSClient,
  queue: QueueAddress,
  messages: readonly OutgoingMessage[],
): Promise<PublishResult[]> {
  const lastStart = performance.now() + LAST_START_MS;
  const results: PublishResult[] = messages.map(() => notSent('there was no time left to send it'));
  const ready = sequencesOf(messages, queue.fifo);

  function conclude(sequence: Sequence, result: PublishResult): void {
    const head = sequence.shift();
    if (head) results[head.position] = result;
    if (result.status !== 'confirmed') {
      for (const { position } of sequence)
        results[position] = notSent('an earlier message of its key was not confirmed');
    } else if (sequence.length > 0) ready.push(sequence);
  }

  function nextBatch(): Array<{ sequence: Sequence; entry: Entry }> {
    const batch = [];
    let bytes = 0;
    for (let sequence = ready[0]; sequence?.[0] && batch.length < BATCH_SIZE; sequence = ready[0]) {
      const entry = toEntry(sequence[0].message, queue.fifo);
      if (typeof entry !== 'string' && bytes + entry.bytes > MAX_BYTES) break;
      ready.shift();
      if (typeof entry === 'string') conclude(sequence, { status: 'refused', reason: entry, permanent: true });
      else {
        bytes += entry.bytes;
        batch.push({ sequence, entry });
      }
    }
    return batch;
  }

  async function sendUntilDone(): Promise<void> {
    while (performance.now() < lastStart) {
      const batch = nextBatch();
      if (batch.length === 0) return;
      const verdicts = await sendBatch(
        client,
        queue.url,
        batch.map(({ entry }) => entry),
      );
      for (const [index, verdict] of verdicts.entries()) conclude(batch[index]?.sequence ?? [], verdict);
    }
  }

  await Promise.all(Array.from({ length: PARALLEL_CALLS }, sendUntilDone));
  return results;
}

function notSent(reason: string): PublishResult {
  return { status: 'refused', reason, permanent: false };
}
