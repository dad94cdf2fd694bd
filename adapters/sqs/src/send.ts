import { createHash } from 'node:crypto';
import { SendMessageBatchCommand, type SendMessageBatchResult, type SQSClient } from '@aws-sdk/client-sqs';
import type { PublishResult } from '@quittance/core';
import { abortableCall, CALL_DEADLINE_MS } from './connection.ts';
import type { Entry } from './entry.ts';
import { callFailure, entryFailure, type Failure } from './failure.ts';

type Reply = Partial<SendMessageBatchResult>;

/** A missing queue or permission can be put right, so only an objection to the message itself is permanent. */
function verdictOf({ kind, reason }: Failure): PublishResult {
  if (kind === 'no-verdict') return { status: 'unknown', reason };
  return { status: 'refused', reason, permanent: kind === 'invalid' };
}

function verdictOn(id: string, entry: Entry, { Successful, Failed }: Reply, checksums: boolean): PublishResult {
  const failed = Failed?.find(({ Id }) => Id === id);
  if (failed) return verdictOf(entryFailure(failed));
  const sent = Successful?.find(({ Id }) => Id === id);
  if (!sent) return { status: 'unknown', reason: 'the reply left this entry out' };
  if (
    checksums &&
    sent.MD5OfMessageBody !==
      createHash('md5')
        .update(entry.fields.MessageBody ?? '')
        .digest('hex')
  ) {
    return { status: 'unknown', reason: 'the message failed its MD5 check' };
  }
  return { status: 'confirmed', brokerId: sent.MessageId };
}

/** One `SendMessageBatch`, with a verdict on each entry. Never rejects. */
export async function sendBatch(
  client: SQSClient,
  QueueUrl: string,
  entries: readonly Entry[],
): Promise<PublishResult[]> {
  const Entries = entries.map(({ fields }, index) => ({ ...fields, Id: String(index) }));
  const command = new SendMessageBatchCommand({ QueueUrl, Entries });
  let reply: Reply = {};
  // The SDK fails a whole call for one wrong checksum, so the entries are taken out before it looks at them.
  command.middlewareStack.add(
    (next) =>
      async (args): ReturnType<typeof next> => {
        const result = await next(args);
        reply = { ...result.output };
        result.output.Successful = [];
        return result;
      },
    { step: 'build' },
  );
  try {
    await abortableCall(CALL_DEADLINE_MS, (options) => client.send(command, options));
    return entries.map((entry, index) => verdictOn(String(index), entry, reply, client.config.md5 !== false));
  } catch (error) {
    const failure = callFailure(error);
    // A client that repeats calls may have got the messages through before the attempt that was refused.
    const { $metadata }: { $metadata?: { attempts?: number } } = Object(error);
    if (($metadata?.attempts ?? 1) > 1) return entries.map(() => ({ status: 'unknown', reason: failure.reason }));
    if (failure.kind !== 'invalid' || entries.length === 1) return entries.map(() => verdictOf(failure));
    // Only sending each alone shows which of them SQS objects to.
    return (await Promise.all(entries.map((entry) => sendBatch(client, QueueUrl, [entry])))).flat();
  }
}
