import type { SQSClient, SQSClientConfig } from '@aws-sdk/client-sqs';
import { invalidOption } from '@quittance/core';
import { type QueueAddress, regionOf } from './queue-address.ts';

const AWS_HOST = /\.(amazonaws\.com|api\.aws|(amazonaws|amazonwebservices)\.com\.cn)$/;

function hasEndpointInEnvironment(): boolean {
  return Boolean(process.env.AWS_ENDPOINT_URL_SQS || process.env.AWS_ENDPOINT_URL);
}

/** The options that take our own client to a queue. Left to follow a URL by itself, the SDK warns at every call. */
export function endpointFor(queue: QueueAddress, config: SQSClientConfig): SQSClientConfig {
  if (config.endpoint) return { region: config.region ?? queue.region };
  // An account can have a queue of one name in several regions, and only the host tells them apart.
  const region = queue.region ?? config.region;
  const { useQueueUrlAsEndpoint: followsUrl } = config;
  if (followsUrl === false || (followsUrl === undefined && hasEndpointInEnvironment())) return { region };
  if (followsUrl || !queue.publicHost) {
    // The SDK refuses these flags beside an endpoint. As in the SDK, the URL has already chosen the kind of host.
    return { region, endpoint: queue.origin, useFipsEndpoint: false, useDualstackEndpoint: false };
  }
  // The SDK finds the host, which is then FIPS or dual-stack if the URL, an option or the environment says so.
  const { fips, dualStack } = queue.publicHost;
  return { region, ...(fips && { useFipsEndpoint: true }), ...(dualStack && { useDualstackEndpoint: true }) };
}

/** Rejects if the client is bound to another region than the queue's, where it could find a queue of the same name. */
export async function checkRegion({ config }: SQSClient, queue: QueueAddress): Promise<void> {
  if (!queue.region) return;
  const endpoint = await config.endpoint?.();
  const goesToAws = endpoint ? AWS_HOST.test(endpoint.hostname) : queue.publicHost && !hasEndpointInEnvironment();
  if (!goesToAws) return;
  // A missing region is reported by the call itself.
  const reached = endpoint ? regionOf(endpoint.hostname) : await config.region().catch(() => undefined);
  if (reached === undefined || reached === queue.region) return;
  throw invalidOption(
    `${queue.url} is in ${queue.region}, and ${endpoint ? 'endpoint' : 'client'} is for ${reached}. ` +
      "Give one for the queue's region, or leave it out.",
  );
}
