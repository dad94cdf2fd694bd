// The request handler here only notes where a request would go. Nothing is sent.
import { SQSClient } from '@aws-sdk/client-sqs';
import { sqsPublisher, sqsSource } from 'quittance/sqs';
import { afterEach, expect, test, vi } from 'vitest';

afterEach(() => void vi.unstubAllEnvs());

function recorder() {
  const requests: string[] = [];
  const requestHandler = {
    async handle({ hostname, headers }) {
      requests.push(`${hostname} ${/\/([\w-]+)\/sqs\/aws4_request/.exec(headers.authorization)?.[1]}`);
      return { response: { statusCode: 200, headers: {}, body: Buffer.from('{"Attributes":{}}') } };
    },
  };
  return { requests, access: { requestHandler, credentials: { accessKeyId: 'test', secretAccessKey: 'test' } } };
}

const urlAt = (host: string) => `https://${host}/123456789012/orders`;
const to = (host: string) => ({ id: 'id', destination: urlAt(host), headers: [], body: Buffer.from('{}') });
const [fips, dual] = [{ useFipsEndpoint: true }, { useDualstackEndpoint: true }];

test.for([
  ['sqs-fips.us-east-2.amazonaws.com', fips],
  ['sqs-fips.us-east-2.amazonaws.com', {}],
  ['sqs.us-east-2.api.aws', dual],
  ['sqs.us-east-2.api.aws', {}],
  ['sqs-fips.us-east-2.api.aws', { ...fips, ...dual }],
  ['vpce-0a1b.sqs-fips.us-east-2.vpce.amazonaws.com', fips],
  ['sqs-fips.us-east-2.amazonaws.com', { ...fips, useQueueUrlAsEndpoint: true }],
  ['sqs.us-east-2.amazonaws.com', fips, 'sqs-fips.us-east-2.amazonaws.com'],
  ['sqs.us-east-2.api.aws', fips, 'sqs-fips.us-east-2.api.aws'],
])('a queue at %s is reached with %j', async ([host, options, expected = host]) => {
  const { requests, access } = recorder();
  await sqsSource({ queueUrl: urlAt(host), ...access, ...options }).describe();
  await sqsPublisher({ ...access, ...options }).publish([to(host)]);
  expect(requests).toEqual([`${expected} us-east-2`, `${expected} us-east-2`]);
});

test.for(['sqs-fips.us-east-2.amazonaws.com', 'vpce-0a1b.sqs-fips.us-east-2.vpce.amazonaws.com'])(
  'the flag can come from the environment: %s',
  async (host) => {
    vi.stubEnv('AWS_USE_FIPS_ENDPOINT', 'true');
    const { requests, access } = recorder();
    await sqsSource({ queueUrl: urlAt(host), ...access }).describe();
    expect(requests).toEqual([`${host} us-east-2`]);
  },
);

test('a flag beside an endpoint is refused by name', async () => {
  const source = sqsSource({
    queueUrl: urlAt('sqs.us-east-2.amazonaws.com'),
    ...recorder().access,
    ...fips,
    endpoint: 'http://127.0.0.1:1',
  });
  await expect(source.describe()).rejects.toMatchObject({
    code: 'INVALID_OPTION',
    message: expect.stringContaining('useFipsEndpoint'),
  });
});

test("each destination is reached in its own region, whatever the publisher's", async () => {
  const { requests, access } = recorder();
  const hosts = ['sqs.eu-west-1.amazonaws.com', 'sqs.us-east-2.amazonaws.com', 'us-west-1.queue.amazonaws.com'];
  await sqsPublisher({ ...access, region: 'eu-west-1' }).publish(hosts.map(to));
  expect(requests.sort()).toEqual([`${hosts[0]} eu-west-1`, `${hosts[1]} us-east-2`, `${hosts[2]} us-west-1`]);
});

test.for([
  ['endpoint', (access) => ({ ...access, endpoint: 'https://vpce-0a1b.sqs.eu-west-1.vpce.amazonaws.com' })],
  ['client', (access) => ({ client: new SQSClient({ ...access, region: 'eu-west-1', useQueueUrlAsEndpoint: false }) })],
])(
  'nothing goes through the %s of another region, which could have a queue of that name',
  async ([name, optionsWith]) => {
    const { requests, access } = recorder();
    const host = 'sqs.us-east-2.amazonaws.com';
    const reason = expect.stringContaining(`is in us-east-2, and ${name} is for eu-west-1`);
    expect(await sqsPublisher(optionsWith(access)).publish([to(host)])).toEqual([
      { status: 'refused', permanent: false, reason },
    ]);
    await expect(sqsSource({ queueUrl: urlAt(host), ...optionsWith(access) }).describe()).rejects.toMatchObject({
      message: reason,
    });
    expect(requests).toEqual([]);
  },
);
