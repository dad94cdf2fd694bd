import { GetQueueAttributesCommand, type SQSClient } from '@aws-sdk/client-sqs';
import type { BrokerFacts, WeakLink } from '@quittance/core';
import { abortableCall, CALL_DEADLINE_MS } from './connection.ts';
import { callFailure } from './failure.ts';
import type { QueueAddress } from './queue-address.ts';

const NO_TARGET: WeakLink = {
  code: 'no-dead-letter-target',
  problem:
    'The queue has no redrive policy. A message that no worker can take into custody is deleted unseen when its retention ends.',
  fix: 'Give it a RedrivePolicy whose maxReceiveCount is above retry.attempts, and an alarm on the dead-letter queue.',
};

/** Adds what can be learned of the queue's dead-letter queue. */
export async function withWeakLinks(client: SQSClient, queue: QueueAddress, facts: BrokerFacts): Promise<BrokerFacts> {
  const { deadLetterTarget: arn, retentionMs = 0 } = facts;
  if (!arn) return { ...facts, weakLinks: arn === null ? [NO_TARGET] : [] };
  // It is always in the same account and region.
  const QueueUrl = queue.url.replace(/[^/]+$/, arn.slice(arn.lastIndexOf(':') + 1));
  const command = new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['MessageRetentionPeriod'] });
  try {
    const { Attributes } = await abortableCall(CALL_DEADLINE_MS, (options) => client.send(command, options));
    if (!(1000 * Number(Attributes?.MessageRetentionPeriod) < retentionMs)) return facts;
    const problem = `${arn} keeps messages for less time than the queue does, so dead letters can expire before anyone has seen them.`;
    return {
      ...facts,
      weakLinks: [{ code: 'dead-letters-expire', problem, fix: 'Raise its MessageRetentionPeriod.' }],
    };
  } catch (error) {
    const { kind, reason } = callFailure(error);
    if (kind !== 'not-found') return { ...facts, unknown: [...facts.unknown, `the dead-letter queue: ${reason}`] };
    const problem = `The dead-letter queue ${arn} does not exist, or these credentials may not see it.`;
    return {
      ...facts,
      weakLinks: [{ code: 'dead-letters-unread', problem, fix: 'Create it, or allow sqs:GetQueueAttributes on it.' }],
    };
  }
}
