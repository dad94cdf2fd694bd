import { once } from 'node:events';
import { createServer } from 'node:http';
import { messageOf } from '../errors.ts';
import { checkCount, checkKeys, checkText, invalidOption } from '../options/check.ts';
import { parseDuration } from '../options/duration.ts';
import type { Duration } from '../ports/duration.ts';
import type { ConsumerState } from '../ports/ledger/overview.ts';

/** Whether a worker is getting anywhere. */
export interface Health {
  /** `false` when a consumer has stalled, which a restart may mend. An outage of the ledger does not count. */
  readonly live: boolean;
  /**
   * `true` while it runs, the ledger answers and every source can be received from. A pause does not count,
   * nor does the outage of some shards, since the other tenants go on.
   */
  readonly ready: boolean;
  /** Why it is not ready, and what is wrong with any shard. */
  readonly problems: readonly string[];
  readonly consumers: readonly ConsumerHealth[];
  /** Only for a sharded ledger. */
  readonly shards?: readonly ShardHealth[];
}

export interface ShardHealth {
  readonly name: string;
  readonly up: boolean;
  /** Why it is down, or refuses a statement. */
  readonly reason: string | undefined;
}

export interface ConsumerHealth {
  readonly name: string;
  readonly state: ConsumerState;
  readonly reason: string | undefined;
  /** The deliveries that it holds, running or waiting. */
  readonly held: number;
}

export interface HealthOptions {
  /** Serves `/livez` and `/readyz` there, from the start until the stop has ended. */
  readonly port?: number | undefined;
  /** Default: `127.0.0.1`. Kubernetes needs `0.0.0.0`. */
  readonly host?: string | undefined;
  /** How long a consumer may get nowhere before it counts as stalled. Default: `'2m'`. */
  readonly stallAfter?: Duration | undefined;
}

export interface HealthConfig {
  readonly port: number | undefined;
  readonly host: string;
  readonly stallAfterMs: number;
}

export function resolveHealth(options: HealthOptions = {}): HealthConfig {
  checkKeys('health', options, ['port', 'host', 'stallAfter']);
  const { port, host = '127.0.0.1', stallAfter = '2m' } = options;
  return {
    port: port === undefined ? undefined : checkCount('health.port', port, { max: 65_535 }),
    host: checkText('health.host', host),
    stallAfterMs: parseDuration('health.stallAfter', stallAfter, { minMs: 1 }),
  };
}

/** `trouble` is what is wrong with the worker as a whole. */
export function healthOf(consumers: readonly ConsumerHealth[], trouble: string | undefined): Health {
  const unhealthy = consumers.filter(({ state }) => state === 'failing' || state === 'stalled');
  const problems = [...(trouble ? [trouble] : []), ...unhealthy.map(({ name, reason }) => `${name}: ${reason}`)];
  return {
    live: !unhealthy.some(({ state }) => state === 'stalled'),
    ready: problems.length === 0,
    problems,
    consumers,
  };
}

export function withShards(health: Health, shards: readonly ShardHealth[], trouble: string | undefined): Health {
  const problems = shards.flatMap(({ name, up, reason }) =>
    reason ? `The shard ${name} ${up ? 'has a problem' : 'is down'}. ${reason}` : [],
  );
  return { ...health, problems: [...health.problems, ...problems, ...(trouble ? [trouble] : [])], shards };
}

/** Resolves to what closes the server. */
export async function serveHealth({ port, host }: HealthConfig, read: () => Health): Promise<() => void> {
  const server = createServer((request, response) => {
    const health = read();
    const passes = new Map([
      ['/livez', health.live],
      ['/readyz', health.ready],
    ]).get(request.url?.split('?')[0] ?? '');
    response.writeHead(passes === undefined ? 404 : passes ? 200 : 503, { 'content-type': 'application/json' });
    response.end(JSON.stringify(passes === undefined ? { error: 'Ask for /livez or /readyz.' } : health));
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw invalidOption(`health.port (${port}) cannot be used: ${messageOf(error)}. Choose another.`);
  });
  return () => server.close().closeAllConnections();
}
