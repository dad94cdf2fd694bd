import type { WeakLink } from '@quittance/core';
import type { QueueFacts } from '../brokers/dialect.ts';

export function* judge(facts: QueueFacts): Generator<WeakLink> {
  const { deadLetterTarget, keepsRejected, unfit, settings } = facts;
  const limit = facts.deliveryLimit ?? facts.presumedDeliveryLimit;
  if (unfit) yield { code: 'source-unusable', problem: `The address ${unfit}.`, fix: 'Give a queue.' };
  if (settings.durable === false) {
    yield {
      code: 'not-durable',
      problem: 'The queue is not durable, so a restart of the broker empties it.',
      fix: 'Declare it durable.',
    };
  }
  if (deadLetterTarget && !keepsRejected) {
    yield {
      code: 'dead-letters-unread',
      problem: `The dead-letter target ${deadLetterTarget} leads to no queue, so what is sent there is dropped.`,
      fix: 'Create a queue for it.',
    };
  } else if (deadLetterTarget === null || (!deadLetterTarget && limit !== undefined)) {
    const unless = deadLetterTarget === null ? '' : ', unless a policy gives it one';
    yield {
      code: 'no-dead-letter-target',
      problem: `The queue has no dead-letter target${unless}. A message that passes its delivery limit or expires is dropped unseen.`,
      fix: 'Give it a dead-letter address, or the argument x-dead-letter-exchange, that leads to a queue.',
    };
  }
}
