import type { BrokerFacts, WeakLink } from '@quittance/core';
import { CALL_DEADLINE_MS, publisherAt } from './connection.ts';
import { DELETED_TOPIC, exportOf, factsOf, type Settings } from './facts.ts';
import { failureOf } from './failure.ts';
import type { Route } from './route.ts';

/** A subscription's facts, with what is wrong in them and in its dead-letter topic. */
export async function withWeakLinks(
  route: Route,
  settings: Settings,
  assumed: { exactlyOnce: boolean },
): Promise<BrokerFacts> {
  const facts = factsOf(settings);
  const weakLinks = [...judge(settings, assumed.exactlyOnce)];
  const topic = facts.deadLetterTarget;
  if (!topic) return { ...facts, weakLinks };
  try {
    if (await hasSubscriber(route, topic)) return { ...facts, weakLinks };
  } catch (error) {
    const { kind, message } = failureOf(error);
    if (kind !== 'not-found')
      return { ...facts, weakLinks, unknown: [...facts.unknown, `who subscribes to ${topic}: ${message}`] };
  }
  const problem = `Nobody subscribes to the dead-letter topic ${topic}, so what is sent there is dropped.`;
  return {
    ...facts,
    weakLinks: [...weakLinks, { code: 'dead-letters-unread', problem, fix: 'Create a subscription on it.' }],
  };
}

async function hasSubscriber(route: Route, topic: string): Promise<boolean> {
  const publisher = publisherAt(route);
  // With bundling off, the client would also stop unpacking its pages.
  const onePage = { isBundling: true, autoPaginate: false };
  const [names] = await publisher
    .call(CALL_DEADLINE_MS, (client, options) => client.listTopicSubscriptions({ topic }, { ...options, ...onePage }))
    .finally(() => publisher.close());
  return names.length > 0;
}

function* judge(settings: Settings, exactlyOnce: boolean): Generator<WeakLink> {
  if (settings.detached || exportOf(settings)) {
    yield {
      code: 'source-unusable',
      problem: 'The subscription is detached, or is not one that can be pulled.',
      fix: 'Create a pull subscription.',
    };
  }
  if (settings.topic === DELETED_TOPIC) {
    yield {
      code: 'topic-deleted',
      problem: "The subscription's topic has been deleted. It gets no new message, even from a new topic of that name.",
      fix: 'Let it drain, and create another subscription on the new topic.',
    };
  }
  if (exactlyOnce && !settings.enableExactlyOnceDelivery) {
    yield {
      code: 'exactly-once-off',
      problem:
        'The source counts on exactly-once delivery, and the subscription has it off. Its acks prove only that they were accepted.',
      fix: 'Turn on enableExactlyOnceDelivery, or leave exactlyOnce out.',
    };
  }
  if (!settings.deadLetterPolicy?.deadLetterTopic) {
    yield {
      code: 'no-dead-letter-target',
      problem:
        'The subscription has no dead-letter topic. A message that no worker can take into custody is dropped unseen when its retention ends.',
      fix: 'Give it one that has a subscriber, with maxDeliveryAttempts above retry.attempts.',
    };
  }
}
