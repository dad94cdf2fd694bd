import type { SQSClient } from '@aws-sdk/client-sqs';
import {
  type BrokerFacts,
  invalidOption,
  type Runtime,
  type ScopeLabel,
  type Source,
  type Subscription,
  systemRuntime,
} from '@quittance/core';
import { BATCH_SIZE } from './batch.ts';
import { checkClientOptions, clientLabel, connect, type SqsClientOptions } from './connection.ts';
import { readFacts } from './facts.ts';
import { sqsPublisher } from './publisher.ts';
import { parseQueueUrl, type QueueAddress } from './queue-address.ts';
import { LONGEST_LEASE_MS } from './receipts.ts';
import { SqsSubscription } from './subscription.ts';
import { withWeakLinks } from './weak-links.ts';

/** A queue and how to reach it. Any option of `SQSClient` can be given beside these. */
export interface SqsSourceOptions extends SqsClientOptions {
  /** The region is taken from it, and a name that ends in `.fifo` makes each message group an ordering key. */
  readonly queueUrl: string;
  /** How long one poll waits for a message, from 1 to 20. A graceful stop lets open polls end. Default: 5. */
  readonly waitTimeSeconds?: number | undefined;
  /** @internal The clock that leases are measured on. */
  readonly '~runtime'?: Runtime;
}

/** At start the SDK may repeat a call too, which is how it corrects a skewed clock. The core repeats every other call. */
const ATTEMPTS = { describing: 3, consuming: 1 };

function scopeOf(queue: QueueAddress, facts: BrokerFacts, region: string, client: string): ScopeLabel {
  return {
    broker: 'Amazon SQS',
    mode: queue.fifo ? 'fifo' : 'standard',
    system: 'aws_sqs',
    queue: queue.name,
    region,
    client,
    lease: { kind: 'message', minMs: 1000, maxMs: LONGEST_LEASE_MS, totalMs: LONGEST_LEASE_MS },
    ackProves: 'accepted',
    redeliveredBy: queue.fifo
      ? 'a producer that sends it again after the five minutes of deduplication'
      : 'a copy on a server that the delete did not reach',
    redeliveryHorizonMs: facts.retentionMs,
    ordered: queue.fifo,
    maxReleaseDelayMs: LONGEST_LEASE_MS,
    canReject: false,
    deliveryLimit: facts.deliveryLimit,
    maxReceive: BATCH_SIZE,
  };
}

/**
 * An Amazon SQS queue, standard or FIFO, as a consumer's `source`. It connects when the worker starts.
 *
 * Its name is the same through a VPC, FIPS or legacy endpoint. Where the URL names no region, its host stands in. Every
 * call ends within 9 seconds and a poll within 29, also on your own client.
 */
export function sqsSource(options: SqsSourceOptions): Source {
  const { queueUrl, waitTimeSeconds: waitSeconds = 5, '~runtime': runtime = systemRuntime, ...access } = { ...options };
  const queue = parseQueueUrl(queueUrl);
  checkClientOptions(queue, access);
  if (!Number.isInteger(waitSeconds) || waitSeconds < 1 || waitSeconds > 20) {
    throw invalidOption(
      `waitTimeSeconds (${JSON.stringify(waitSeconds)}) must be a whole number from 1 to 20. Leave it out for 5.`,
    );
  }

  function withClient<Result>(use: (client: SQSClient) => Promise<Result>): Promise<Result> {
    const connection = connect(queue, access, ATTEMPTS.describing);
    return use(connection.client).finally(() => connection.close());
  }

  return {
    // Only the URL goes into it, and not the way to the queue, so that custody survives a change of endpoint.
    name: `sqs:${queue.region ?? queue.hostname}:${queue.account}:${queue.name}`,
    describe: async () =>
      withClient(async (client) => withWeakLinks(client, queue, await readFacts(client, queue, runtime))),
    inlet: async () => ({ publisher: sqsPublisher(access), destinations: [queue.url] }),
    async open(signal, { leaseMs }): Promise<Subscription> {
      const facts = await withClient((client) => readFacts(client, queue, runtime, signal));
      const connection = connect(queue, access, ATTEMPTS.consuming);
      const region = queue.region ?? (await connection.client.config.region());
      const scope = scopeOf(queue, facts, region, await clientLabel(connection.client));
      return new SqsSubscription({ connection, queue, scope, runtime, leaseMs, waitSeconds });
    },
  };
}
