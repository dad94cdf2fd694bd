import {
  type BrokerFacts,
  type Inlet,
  invalidOption,
  QuittanceError,
  type ScopeLabel,
  type Source,
  type Subscription,
  unlessAborted,
} from '@quittance/core';
import {
  checkGroup,
  commitEnds,
  GROUP_KEYS,
  type GroupConfig,
  type GroupOffsets,
  type GroupOptions,
  namingOf,
  originOf,
  ownTopicOf,
  sourceError,
  typeOf,
} from '@quittance/kafka';
import { GroupClient } from './client/group-client.ts';
import { CLIENT, newConsumer } from './client/library.ts';
import { partitionsOf, readTopics } from './client/topics.ts';
import { type Access, type ConfluentConnectionOptions, checkAccess } from './config/options.ts';
import { memberConfig, observerConfig, usesConsumerProtocol } from './config/roles.ts';
import { ConfluentSubscription } from './consume/subscription.ts';
import { readFacts } from './facts.ts';
import { publisherFor } from './publish/publisher.ts';

/** A consumer group, its topics and how to reach them. */
export interface ConfluentSourceOptions extends ConfluentConnectionOptions, GroupOptions {}

/** With a lookup's own deadline, an outage is reported before an empty `receive` ends. */
const LONGEST_LOOKUP_MS = 10_000;

function scopeOf(access: Access, { groupId, topics }: GroupConfig): ScopeLabel {
  return {
    broker: 'Apache Kafka',
    mode: `consumer group (${usesConsumerProtocol(access) ? 'consumer' : 'classic'} protocol), read committed`,
    system: 'kafka',
    queue: topics.label,
    group: groupId,
    client: CLIENT,
    lease: { kind: 'membership' },
    ackProves: 'accepted',
    redeliveredBy: "a reset or the expiry of the group's offsets, a former owner's late commit, or an unclean election",
    ordered: true,
    maxReleaseDelayMs: 0,
    canReject: false,
  };
}

function errorOf(error: unknown, { brokers }: Access): QuittanceError {
  if (typeOf(error) !== 'FATAL_CLIENT_ERROR') return sourceError(error, brokers);
  return new QuittanceError(
    'SOURCE_UNREACHABLE',
    'librdkafka stopped with a fatal error, so a new client joins the group. If that recurs, check that no other ' +
      "worker has the same group.instance.id, and that the brokers support the group's protocol.",
  );
}

async function commitLatest(client: GroupClient, { topics }: GroupConfig, hasRun: boolean): Promise<void> {
  const offsets: GroupOffsets = {
    committed: (partitions) => client.offsets.committed(partitions),
    ends: (partitions) => client.offsets.ends(partitions),
    commit: (positions) => client.commit(positions.map((each) => ({ ...each, offset: Number(each.offset) }))),
  };
  await commitEnds(partitionsOf(await readTopics(client.connection, topics)), offsets, hasRun);
}

/**
 * Kafka topics, read as one consumer group through Confluent's client, as a consumer's `source`. Its ids and its
 * name are those of `kafkaSource`. It connects when the worker starts.
 *
 * An ack is only `accepted`, since this client does not show the generation under which it commits, and a former
 * owner's late commit could move an offset back. A worker that is cut off may learn that it has lost a partition only
 * when it reaches the group again. `runAhead` can be passed by one poll of 256 records, and librdkafka fetches about 16
 * MiB ahead. `NODE_DEBUG=librdkafka` prints librdkafka's log.
 */
export function confluentSource(options: ConfluentSourceOptions): Source {
  const access = checkAccess('confluentSource', options, GROUP_KEYS);
  const group = checkGroup(options);
  if (usesConsumerProtocol(access) && options.sessionTimeout !== undefined) {
    throw invalidOption(
      "sessionTimeout cannot be set with 'group.protocol': 'consumer'. Set the broker's group.consumer.session.timeout.ms.",
    );
  }
  newConsumer(memberConfig(access, group.groupId, group.sessionMsFor(0)));
  const explain = (error: unknown): Error => errorOf(error, access);

  async function observe<Result>(use: (client: GroupClient) => Promise<Result>): Promise<Result> {
    const client = new GroupClient(observerConfig(access, group.groupId));
    try {
      await client.connect();
      return await use(client);
    } catch (error) {
      throw explain(error);
    } finally {
      await client.close();
    }
  }

  return {
    ...namingOf(group),

    async inlet({ knownAs } = {}): Promise<Inlet> {
      const { topics } = group;
      const matched =
        topics.patterns.length > 0 ? await observe(({ connection }) => readTopics(connection, topics)) : [];
      return {
        publisher: publisherFor(access, undefined),
        destinations: topics.among(matched.map(({ name }) => name)),
        shared: true,
        asReceived: (copy, original) => ({ ...copy, ...originOf(original, ownTopicOf(group, knownAs)) }),
      };
    },

    describe: (): Promise<BrokerFacts> => observe((client) => readFacts(client, group)),

    async open(signal, { leaseMs, knownAs }): Promise<Subscription> {
      signal.throwIfAborted();
      if (group.startFrom === 'latest') {
        await unlessAborted(
          signal,
          observe((client) => commitLatest(client, group, knownAs !== undefined)),
        );
      }
      const sessionMs = group.sessionMsFor(leaseMs);
      const properties = memberConfig(access, group.groupId, sessionMs);
      const settings = {
        group,
        ownTopic: ownTopicOf(group, knownAs),
        properties,
        lookupMs: Math.min(sessionMs, LONGEST_LOOKUP_MS),
      };
      const subscription = new ConfluentSubscription(settings, scopeOf(access, group), explain);
      try {
        await unlessAborted(signal, subscription.start());
        return subscription;
      } catch (error) {
        await subscription.close();
        signal.throwIfAborted();
        throw explain(error);
      }
    },
  };
}
