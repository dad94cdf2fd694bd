import { groupBy, messageOf, type OutgoingMessage, type Publisher, type PublishResult } from '@quittance/core';
import { publisherAt } from './connection.ts';
import { withOrderingKey } from './ordering-key.ts';
import { type Entry, Publication } from './publication.ts';
import { parseResource } from './resource.ts';
import { checkOptions, type PubsubClientOptions, routeOf } from './route.ts';

/** Where to publish, and how to reach Pub/Sub. */
export type PubsubPublisherOptions = PubsubClientOptions & {
  /** `projects/PROJECT/topics/NAME`, or the name alone. Without it, each message's `destination` is its topic. */
  readonly topic?: string | undefined;
};

/** Inside the 30 seconds that the core allows. */
const PUBLISH_DEADLINE_MS = 25_000;

const NOT_SENT: PublishResult = {
  status: 'refused',
  permanent: false,
  reason: 'It was not sent, because an earlier message of its ordering key was not confirmed or time ran out.',
};

/**
 * Publishes to Google Pub/Sub, with a verdict for each message. It connects on first use. A message with no body is
 * sent with an empty one. The header `pubsub:orderingKey` takes no attribute, and becomes the ordering key of a message
 * that has none.
 */
export function pubsubPublisher(options: PubsubPublisherOptions = {}): Publisher {
  checkOptions('pubsubPublisher', options, ['topic']);
  const { topic: name, ...access } = options;
  const own = name === undefined ? undefined : parseResource('topic', 'topics', name, access.projectId);
  const route = routeOf({ ...access, projectId: access.projectId || own?.project });
  const connection = publisherAt(route);
  const busy = new Set<Promise<unknown>>();

  /** A message whose destination is no topic's name gets its verdict here. */
  function topicOf(entry: Entry): string | undefined {
    try {
      return (own ?? parseResource('destination', 'topics', entry.message.destination, access.projectId)).path;
    } catch (error) {
      entry.result = { status: 'refused', permanent: true, reason: messageOf(error) };
      return undefined;
    }
  }

  return {
    async publish(messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
      const deadline = performance.now() + PUBLISH_DEADLINE_MS;
      const entries = messages.map((message): Entry => ({ message: withOrderingKey(message) }));
      const sending = Promise.all(
        [...groupBy(entries, topicOf)].flatMap(([topic, ofTopic]) =>
          topic === undefined
            ? []
            : [...groupBy(ofTopic, ({ message }) => message.orderingKey ?? '')].map(([key, ofKey]) =>
                new Publication({ connection, route, topic, deadline, ordered: key !== '' }).send(ofKey),
              ),
        ),
      );
      busy.add(sending);
      await sending.finally(() => busy.delete(sending));
      return entries.map(({ result }) => result ?? NOT_SENT);
    },

    async close(): Promise<void> {
      await Promise.allSettled(busy);
      connection.close();
    },
  };
}
