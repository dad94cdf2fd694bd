import {
  ChangeMessageVisibilityBatchCommand,
  GetQueueAttributesCommand,
  type QueueAttributeName,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import { type BrokerFacts, hasCode, type Runtime, tryAgain } from '@quittance/core';
import { abortableCall, CALL_DEADLINE_MS } from './connection.ts';
import { checkRegion } from './endpoint.ts';
import { callFailure, type Failure, sourceError } from './failure.ts';
import type { QueueAddress } from './queue-address.ts';

type Attributes = Partial<Record<QueueAttributeName, string>>;

const DEFAULT_MAX_RECEIVE_COUNT = 10;

function numberOf(value: unknown): number | undefined {
  return /^\d+$/.test(String(value)) ? Number(value) : undefined;
}

function redriveOf(policy: string | undefined): Pick<BrokerFacts, 'deadLetterTarget' | 'deliveryLimit'> {
  if (!policy) return { deadLetterTarget: null };
  try {
    const { deadLetterTargetArn, maxReceiveCount = DEFAULT_MAX_RECEIVE_COUNT } = JSON.parse(policy);
    const deadLetterTarget = typeof deadLetterTargetArn === 'string' ? deadLetterTargetArn : undefined;
    return { deadLetterTarget, deliveryLimit: numberOf(maxReceiveCount) };
  } catch {
    return {};
  }
}

function settingOf(value: string): string | number | boolean {
  return value === 'true' || value === 'false' ? value === 'true' : (numberOf(value) ?? value);
}

function factsOf(attributes: Attributes): BrokerFacts {
  const retention = numberOf(attributes.MessageRetentionPeriod);
  const visible = numberOf(attributes.ApproximateNumberOfMessages);
  const inFlight = numberOf(attributes.ApproximateNumberOfMessagesNotVisible) ?? 0;
  const delayed = numberOf(attributes.ApproximateNumberOfMessagesDelayed) ?? 0;
  const { deadLetterTarget, deliveryLimit } = redriveOf(attributes.RedrivePolicy);
  const read = {
    retentionMs: retention === undefined ? undefined : retention * 1000,
    backlog: visible === undefined ? undefined : visible + inFlight + delayed,
    deadLetterTarget,
    ...(deadLetterTarget === null ? {} : { deliveryLimit }),
  };
  return {
    ...read,
    settings: Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, settingOf(value)])),
    unknown: Object.entries(read).flatMap(([name, value]) =>
      value === undefined ? [`${name}: the queue's attributes do not give it`] : [],
    ),
  };
}

/** Resolves if the queue exists and the credentials can act on it. No message has this handle, so nothing changes. */
async function probe(client: SQSClient, queue: QueueAddress, signal: AbortSignal | undefined): Promise<void> {
  const Entries = [{ Id: '0', ReceiptHandle: 'quittance-probe', VisibilityTimeout: 0 }];
  const command = new ChangeMessageVisibilityBatchCommand({ QueueUrl: queue.url, Entries });
  try {
    await abortableCall(CALL_DEADLINE_MS, (options) => client.send(command, options), signal);
  } catch (error) {
    signal?.throwIfAborted();
    const failure = callFailure(error);
    if (failure.kind === 'stale' || failure.kind === 'invalid') return;
    throw sourceError(failure, queue, 'ChangeMessageVisibility');
  }
}

/** Rejects unless the queue is there to be consumed. Attributes that may not be read are only unknown. */
export async function readFacts(
  client: SQSClient,
  queue: QueueAddress,
  runtime: Runtime,
  signal?: AbortSignal,
): Promise<BrokerFacts> {
  await checkRegion(client, queue);
  const canPass = (error: unknown): boolean => hasCode(error, 'SOURCE_UNREACHABLE');
  return tryAgain(() => readOnce(client, queue, signal), canPass, runtime, signal);
}

async function readOnce(client: SQSClient, queue: QueueAddress, signal: AbortSignal | undefined): Promise<BrokerFacts> {
  const command = new GetQueueAttributesCommand({ QueueUrl: queue.url, AttributeNames: ['All'] });
  let failure: Failure;
  try {
    const { Attributes } = await abortableCall(CALL_DEADLINE_MS, (options) => client.send(command, options), signal);
    if (Attributes) return factsOf(Attributes);
    failure = { kind: 'no-verdict', reason: 'the answer was not that of a queue' };
  } catch (error) {
    signal?.throwIfAborted();
    failure = callFailure(error);
  }
  // SQS can answer a missing permission and a missing queue alike, so a call that a consumer needs decides.
  if (failure.kind !== 'denied' && failure.kind !== 'not-found')
    throw sourceError(failure, queue, 'GetQueueAttributes');
  await probe(client, queue, signal);
  const why = `sqs:GetQueueAttributes was denied (${failure.reason})`;
  const fields = ['retentionMs', 'backlog', 'deadLetterTarget', 'deliveryLimit'];
  return { settings: {}, unknown: fields.map((name) => `${name}: ${why}`) };
}
