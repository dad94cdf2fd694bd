import { SQSClient, type SQSClientConfig } from '@aws-sdk/client-sqs';
import { invalidOption, QuittanceError } from '@quittance/core';
import { endpointFor } from './endpoint.ts';
import type { QueueAddress } from './queue-address.ts';

/** How to reach SQS: with a client of your own, or with the options of the one that Quittance makes. */
export interface SqsClientOptions extends SQSClientConfig {
  /** Used as it is, and never destroyed. It excludes the other client options. */
  readonly client?: SQSClient | undefined;
}

export interface Connection {
  readonly client: SQSClient;
  /** Destroys the sockets that are ours. */
  close(): void;
}

/** Inside the 10 seconds that the core allows a renewal or a settlement. */
export const CALL_DEADLINE_MS = 9_000;

// With the SDK's limit of 50 sockets, deletes and renewals would queue behind long polls.
const AGENT = { keepAlive: true, maxSockets: Number.POSITIVE_INFINITY };

export function checkClientOptions(queue: QueueAddress | undefined, { client, ...config }: SqsClientOptions): void {
  const given = Object.entries(config).flatMap(([name, value]) => (value === undefined ? [] : [name]));
  if (client !== undefined && typeof client?.send !== 'function') {
    throw invalidOption('client is not an SQSClient. Give one, or leave it out.');
  }
  if (client && given.length > 0) {
    throw invalidOption(
      `${given.join(', ')} would have no effect beside client. Set that on your SQSClient, or leave client out.`,
    );
  }
  if (queue?.region && !config.endpoint && typeof config.region === 'string' && config.region !== queue.region) {
    throw invalidOption(
      `region (${config.region}) is not the region in queueUrl (${queue.region}). Leave region out, or correct one.`,
    );
  }
}

/** `maxAttempts` is how often our own client tries a call, unless the options say. */
export function connect(queue: QueueAddress, { client, ...config }: SqsClientOptions, maxAttempts: number): Connection {
  if (client) return { client, close: (): void => {} };
  const own = new SQSClient({
    ...config,
    ...endpointFor(queue, config),
    useQueueUrlAsEndpoint: false,
    maxAttempts: config.maxAttempts ?? maxAttempts,
    requestHandler: config.requestHandler ?? { httpAgent: AGENT, httpsAgent: AGENT },
  });
  return {
    client: own,
    close(): void {
      // A handler or an agent that the user gave may serve other clients too.
      if (!config.requestHandler) own.destroy();
    },
  };
}

/**
 * Ends a call after `ms`, or when `signal` fires. The SDK has no deadline of its own, and obeys its abort signal
 * neither while it looks for credentials nor between attempts, so the call is raced as well as aborted.
 */
export async function abortableCall<Result>(
  ms: number,
  call: (options: { abortSignal: AbortSignal }) => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  signal?.throwIfAborted();
  const controller = new AbortController();
  const ended = new Promise<never>((_, reject) => {
    controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
  });
  const abort = (): void => controller.abort(signal?.reason);
  const timer = setTimeout(
    () => controller.abort(new QuittanceError('TIMEOUT', `no answer in ${Math.ceil(ms)} ms`)),
    ms,
  );
  signal?.addEventListener('abort', abort);
  try {
    return await Promise.race([ended, call({ abortSignal: controller.signal })]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', abort);
  }
}

/** Read from the client in use, which may be another copy of the SDK than the one that we import. */
export async function clientLabel(client: SQSClient): Promise<string> {
  const agent = await client.config.defaultUserAgentProvider().catch(() => []);
  const version = agent.find(([name]) => name.toLowerCase() === 'api/sqs')?.[1];
  return `@aws-sdk/client-sqs ${version ?? '(version unknown)'}`;
}
