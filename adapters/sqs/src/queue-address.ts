import { invalidOption, type QuittanceError } from '@quittance/core';

/** What a queue's URL says about it. */
export interface QueueAddress {
  readonly url: string;
  readonly origin: string;
  readonly hostname: string;
  /** Absent where the host does not name one, as with most emulators. */
  readonly region: string | undefined;
  /** Set where the host is one of the region's public endpoints, which the SDK finds by itself. */
  readonly publicHost: { readonly fips: boolean; readonly dualStack: boolean } | undefined;
  readonly account: string;
  readonly name: string;
  readonly fifo: boolean;
}

const REGION = '[a-z]{2,4}(?:-[a-z]+)+-\\d+';
const REGION_IN_HOST = new RegExp(`(?:^|\\.)sqs(?:-fips)?\\.(${REGION})\\.|^(${REGION})\\.queue\\.`);
const PUBLIC_HOST = new RegExp(
  `^sqs(-fips)?\\.${REGION}\\.(?:amazonaws\\.com(?:\\.cn)?|(api\\.aws|api\\.amazonwebservices\\.com\\.cn))$`,
);
const PATH = /^(?:\/.*)?\/([\w-]+)\/([\w-]{1,80}(?:\.fifo)?)$/;

/** The value is never quoted, since what is not a queue's URL may be a secret that was put in the wrong setting. */
function invalid(setting: string, problem: string): QuittanceError {
  return invalidOption(
    `${setting} ${problem}. Give the queue's URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/orders.`,
  );
}

export function regionOf(hostname: string): string | undefined {
  if (hostname === 'queue.amazonaws.com') return 'us-east-1';
  const match = REGION_IN_HOST.exec(hostname);
  return match?.[1] ?? match?.[2];
}

export function parseQueueUrl(queueUrl: unknown, setting = 'queueUrl'): QueueAddress {
  if (typeof queueUrl !== 'string' || queueUrl.trim() === '') throw invalid(setting, 'is missing');
  if (!URL.canParse(queueUrl)) throw invalid(setting, 'is not a URL');
  const { protocol, username, password, origin, hostname, pathname, search, hash } = new URL(queueUrl);
  if (protocol === 'arn:') throw invalid(setting, 'is an ARN');
  if (protocol !== 'https:' && protocol !== 'http:') throw invalid(setting, 'does not start with https:// or http://');
  if (username || password) throw invalid(setting, 'holds a user or a password, which belong in credentials');
  if (search || hash) throw invalid(setting, 'has a query or a fragment');
  const path = pathname.replace(/\/$/, '');
  const [, account, name] = PATH.exec(path) ?? [];
  if (!account || !name) throw invalid(setting, 'does not end in /account/queue');
  const [isPublic, fips, dualStack] = PUBLIC_HOST.exec(hostname) ?? [];
  return {
    url: origin + path,
    origin,
    hostname,
    region: regionOf(hostname),
    publicHost: isPublic ? { fips: fips !== undefined, dualStack: dualStack !== undefined } : undefined,
    account,
    name,
    fifo: name.endsWith('.fifo'),
  };
}
