import type { ConsumerConfig } from '../config/consumer.ts';
import { hasCode } from '../errors.ts';
import { formatDuration } from '../options/duration.ts';
import type { BrokerFacts } from '../ports/broker/scope.ts';
import type { WeakLink } from '../ports/weak-link.ts';
import { reasonOf } from '../privacy/reason.ts';
import type { Link } from './link.ts';

export async function brokerLink(consumer: ConsumerConfig): Promise<Link> {
  const link = { holder: 'broker', name: consumer.name, duty: dutyOf({}), weakLinks: [], unknown: [] } as const;
  try {
    const facts = await consumer.source.describe();
    const weakLinks = [...judge(consumer, facts), ...(facts.weakLinks ?? [])];
    return {
      ...link,
      duty: dutyOf(facts),
      weakLinks,
      unknown: facts.unknown.filter((what) => !what.startsWith('backlog')),
    };
  } catch (error) {
    const problem = reasonOf(error);
    if (hasCode(error, 'SOURCE_DENIED')) return { ...link, unknown: [`every setting: ${problem}`] };
    return { ...link, weakLinks: [{ code: 'source-unusable', problem, fix: 'Mend that, and run the doctor again.' }] };
  }
}

function dutyOf({ retentionMs, deliveryLimit, deadLetterTarget }: Partial<BrokerFacts>): string {
  const kept = retentionMs === undefined ? '' : `, for up to ${formatDuration(retentionMs)}`;
  const then = deadLetterTarget ? `it moves the message to ${deadLetterTarget}` : 'it gives up';
  const limit = deliveryLimit === undefined ? '' : ` After ${deliveryLimit} deliveries ${then}.`;
  return `Delivers each message until it is settled${kept}.${limit}`;
}

function* judge({ handlers, deadLetter }: ConsumerConfig, facts: BrokerFacts): Generator<WeakLink> {
  const { retentionMs = 0, deliveryLimit = Number.POSITIVE_INFINITY, deadLetterTarget } = facts;
  for (const { policy } of handlers) {
    if (policy.retentionMs < retentionMs) {
      yield {
        code: 'evidence-expires-first',
        problem: `The broker keeps messages for ${formatDuration(retentionMs)}, and ${policy.workflow} keeps its evidence for only ${formatDuration(policy.retentionMs)}. The worker will refuse to start.`,
        fix: `Set the handler's retention to ${formatDuration(retentionMs)} or more, or shorten the broker's.`,
      };
    }
  }
  const attempts = Math.max(...handlers.map(({ policy }) => policy.retry.attempts));
  if (deliveryLimit <= attempts) {
    yield {
      code: 'delivery-limit-first',
      problem: `The broker gives up after ${deliveryLimit} deliveries, and a handler may make ${attempts} attempts. Workers take a message into custody near the limit, but each crash spends a delivery too.`,
      fix: `Raise the broker's limit above ${attempts}, or lower retry.attempts.`,
    };
  }
  if (deadLetter === 'broker' && deadLetterTarget === null) {
    yield {
      code: 'cannot-reject',
      problem:
        "deadLetter is 'broker', and the broker has nowhere to put a dead letter. The worker will refuse to start.",
      fix: 'Give the queue a dead-letter target, or leave deadLetter out to use custody.',
    };
  }
}
