import {
  type BrokerFacts,
  checkFlag,
  type Inlet,
  invalidOption,
  QuittanceError,
  type Runtime,
  type ScopeLabel,
  type Source,
  type Subscription,
  systemRuntime,
  tryAgain,
  unlessAborted,
} from '@quittance/core';
import { type Subscriber, subscriberAt } from './connection.ts';
import { ExactlyOnce } from './exactly-once.ts';
import { DELETED_TOPIC, exportOf, factsOf, type Settings, settingsIfReadable } from './facts.ts';
import { failureOf, sourceError } from './failure.ts';
import { LONGEST_LEASE_MS } from './leases.ts';
import { pubsubPublisher } from './publisher.ts';
import { PULL_BYTES, PULL_LIMIT } from './pull.ts';
import { parseResource } from './resource.ts';
import { checkOptions, type PubsubClientOptions, type Route, routeOf } from './route.ts';
import { StreamingPull } from './streaming-pull.ts';
import { PubsubSubscription } from './subscription.ts';
import { UnaryPull } from './unary-pull.ts';
import { withWeakLinks } from './weak-links.ts';

/** A subscription and how to reach it. */
export type PubsubSourceOptions = PubsubClientOptions & {
  /** `projects/PROJECT/subscriptions/NAME`, or the name alone with `projectId` or `GOOGLE_CLOUD_PROJECT`. */
  readonly subscription: string;
  /**
   * `unary` asks for just what there is room for. `streaming` is for high rates, but a message that waits at the broker
   * for its retry still counts against the stream's limit. Default: `unary`.
   */
  readonly pull?: 'unary' | 'streaming' | undefined;
  /** Says that you count on exactly-once delivery. The doctor checks it; the worker is safe either way. */
  readonly exactlyOnce?: boolean | undefined;
  /** @internal The clock that leases are measured on. */
  readonly '~runtime'?: Runtime;
};

function scopeOf(route: Route, settings: Settings | undefined, pull: 'unary' | 'streaming'): ScopeLabel {
  const { retentionMs, deliveryLimit } = factsOf(settings);
  const exactlyOnce = settings?.enableExactlyOnceDelivery === true;
  const delivery = exactlyOnce ? 'exactly-once' : 'at-least-once';
  return {
    broker: route.emulator ? 'Google Pub/Sub emulator' : 'Google Pub/Sub',
    mode: `${settings ? delivery : 'settings unreadable'}, ${pull} pull`,
    system: 'gcp_pubsub',
    queue: settings?.topic?.split('/').at(-1),
    region: route.region,
    client: route.client,
    lease: { kind: 'message', minMs: 1000, maxMs: LONGEST_LEASE_MS },
    ackProves: exactlyOnce ? 'confirmed' : 'accepted',
    redeliveredBy: exactlyOnce
      ? 'a seek, or a subscriber in another region'
      : 'an ack that Pub/Sub did not keep, the return of an earlier message of its key, or a seek',
    redeliveryHorizonMs: retentionMs,
    ordered: settings?.enableMessageOrdering === true,
    maxReleaseDelayMs: LONGEST_LEASE_MS,
    canReject: false,
    deliveryLimit,
    maxReceive: pull === 'unary' ? PULL_LIMIT : undefined,
    maxReceiveBytes: PULL_BYTES,
  };
}

function checkPullable(subscription: string, settings: Settings | undefined): void {
  const exported = settings && exportOf(settings);
  if (exported) {
    throw invalidOption(`subscription (${subscription}) is a ${exported} subscription. Give a pull subscription.`);
  }
  if (settings?.detached) {
    throw new QuittanceError(
      'SOURCE_NOT_FOUND',
      `subscription (${subscription}) is detached from its topic, which cannot be undone. Create another.`,
    );
  }
}

/**
 * A Google Pub/Sub pull subscription as a consumer's `source`. It connects when the worker starts.
 *
 * A connection that goes silent while the worker is idle is noticed after about 40 seconds. A message with an ordering
 * key is handed back with a delay of at least a second. No backlog is reported, since only Cloud Monitoring has it.
 */
export function pubsubSource(options: PubsubSourceOptions): Source {
  const {
    subscription: name,
    pull = 'unary',
    exactlyOnce = false,
    '~runtime': runtime = systemRuntime,
    ...access
  } = { ...options };
  checkOptions('pubsubSource', options, [
    'subscription',
    'pull',
    'exactlyOnce',
    ...(runtime === systemRuntime ? [] : ['~runtime']),
  ]);
  const { project, id, path: subscription } = parseResource('subscription', 'subscriptions', name, access.projectId);
  if (pull !== 'unary' && pull !== 'streaming') throw invalidOption("pull must be 'unary' or 'streaming'.");
  checkFlag('exactlyOnce', exactlyOnce);
  // With a project of its own, the client does not run gcloud or ask the metadata server for one.
  const withProject = { ...access, projectId: access.projectId || project };
  const route = routeOf(withProject);

  function read(subscriber: Subscriber, signal?: AbortSignal): Promise<Settings | undefined> {
    const canPass = (error: unknown): boolean => !failureOf(error).refused;
    return tryAgain(() => settingsIfReadable(subscriber, subscription), canPass, runtime, signal).catch(
      (error: unknown) => {
        throw sourceError(error, route, subscription);
      },
    );
  }

  function readOnce(): Promise<Settings | undefined> {
    const subscriber = subscriberAt(route);
    return read(subscriber).finally(() => subscriber.close());
  }

  return {
    // The endpoint stays out of it, so that custody survives a move to a regional one.
    name: `pubsub:${project}:${id}`,

    async describe(): Promise<BrokerFacts> {
      const settings = await readOnce();
      return settings ? withWeakLinks(route, settings, { exactlyOnce }) : factsOf(settings);
    },

    async inlet(): Promise<Inlet> {
      const topic = (await readOnce())?.topic;
      if (topic === DELETED_TOPIC) {
        throw new QuittanceError(
          'SOURCE_NOT_FOUND',
          `The topic of ${subscription} has been deleted, so nothing can be sent to it.`,
        );
      }
      if (topic) return { publisher: pubsubPublisher(withProject), destinations: [topic], shared: true };
      throw new QuittanceError(
        'SOURCE_DENIED',
        `The topic of ${subscription} cannot be read. Allow pubsub.subscriptions.get.`,
      );
    },

    async open(signal, { leaseMs, bufferBytes }): Promise<Subscription> {
      signal.throwIfAborted();
      const subscriber = subscriberAt(route);
      try {
        const settings = await unlessAborted(signal, read(subscriber, signal));
        checkPullable(subscription, settings);
        const scope = { ...scopeOf(route, settings, pull), subscription: id };
        return new PubsubSubscription({
          subscriber,
          subscription,
          route,
          scope,
          runtime,
          leaseMs,
          // Where the setting is unknown, needless ordering costs only speed, and too little would break the order.
          keyed: scope.ordered || !settings,
          exactlyOnce: scope.ackProves === 'confirmed' ? new ExactlyOnce(subscriber, subscription, runtime) : undefined,
          pull:
            pull === 'unary'
              ? new UnaryPull(subscriber, subscription, runtime, route)
              : new StreamingPull(subscriber, subscription, runtime, { leaseMs, bufferBytes }),
        });
      } catch (error) {
        subscriber.close();
        throw error;
      }
    },
  };
}
