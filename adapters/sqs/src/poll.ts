import { createHash } from 'node:crypto';
import { type Message, ReceiveMessageCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { Delivery } from '@quittance/core';
import { headersOf, SYSTEM } from './attributes.ts';
import { abortableCall } from './connection.ts';
import type { QueueAddress } from './queue-address.ts';

/** Inside the 30 seconds that the core allows a receive. To give up on a slow reply would hide its messages for a lease. */
const POLL_DEADLINE_MS = 29_000;

export interface PollRequest {
  readonly limit: number;
  readonly waitSeconds: number;
  readonly visibilitySeconds: number;
  /** On a FIFO queue, a poll that repeats this id gets the same messages. */
  readonly attemptId: string | undefined;
}

export interface Polled {
  readonly intact: ReadonlyArray<{ readonly delivery: Delivery; readonly handle: string }>;
  /** The ids of the messages that arrived damaged. They come again when their lease ends. */
  readonly damaged: readonly string[];
}

function toDelivery(message: Message, body: Uint8Array, fifo: boolean): Delivery {
  const { ApproximateReceiveCount, SentTimestamp, MessageGroupId } = message.Attributes ?? {};
  const headers = headersOf(message);
  return {
    id: message.MessageId,
    body,
    headers,
    // Some are approximate, and a worker of the last release has none of them.
    varyingHeaders: headers.map(([name]) => name).filter((name) => name.startsWith(SYSTEM)),
    // On a standard queue a group only names a tenant, and has no order.
    orderingKey: fifo ? MessageGroupId : undefined,
    receiveCount: Number(ApproximateReceiveCount) || undefined,
    enqueuedAt: Number(SentTimestamp) ? new Date(Number(SentTimestamp)) : undefined,
  };
}

function separateDamaged(messages: readonly Message[], fifo: boolean, checksums: boolean): Polled {
  const intact: Array<Polled['intact'][number]> = [];
  const damaged: string[] = [];
  const brokenKeys = new Set<string>();
  for (const message of messages) {
    const body = Buffer.from(message.Body ?? '');
    const delivery = toDelivery(message, body, fifo);
    const { orderingKey } = delivery;
    const handle = message.ReceiptHandle;
    if (!handle || (checksums && createHash('md5').update(body).digest('hex') !== message.MD5OfBody)) {
      damaged.push(String(message.MessageId));
      // Its followers must not overtake it.
      if (orderingKey !== undefined) brokenKeys.add(orderingKey);
    } else if (orderingKey === undefined || !brokenKeys.has(orderingKey)) intact.push({ delivery, handle });
  }
  return { intact, damaged };
}

/** One long poll. Ending it by `signal` can leave messages leased, since the server goes on polling. */
export async function poll(
  client: SQSClient,
  queue: QueueAddress,
  { limit, waitSeconds, visibilitySeconds, attemptId }: PollRequest,
  signal: AbortSignal,
): Promise<Polled> {
  const command = new ReceiveMessageCommand({
    QueueUrl: queue.url,
    MaxNumberOfMessages: limit,
    WaitTimeSeconds: waitSeconds,
    VisibilityTimeout: visibilitySeconds,
    MessageSystemAttributeNames: ['All'],
    MessageAttributeNames: ['All'],
    ReceiveRequestAttemptId: attemptId,
  });
  let messages: Message[] = [];
  // The SDK fails a whole receive for one wrong checksum, so the messages are taken out before it looks at them.
  command.middlewareStack.add(
    (next) =>
      async (args): ReturnType<typeof next> => {
        const result = await next(args);
        messages = result.output.Messages ?? [];
        result.output.Messages = [];
        return result;
      },
    { step: 'build' },
  );
  await abortableCall(POLL_DEADLINE_MS, (options) => client.send(command, options), signal);
  return separateDamaged(messages, queue.fifo, client.config.md5 !== false);
}
