import { once } from 'node:events';
import { connect } from 'node:tls';
import kafkajs from 'kafkajs';
import { expect, test } from 'vitest';
import { allow } from '../kafka/acls.ts';
import { ack, receive, Topic } from '../kafka/topic.ts';
import { open, publisherOn, sourceOn } from './driver.ts';

const { AclOperationTypes: Operation, AclResourceTypes: Resource } = kafkajs;
const failure = (code, text) => ({ code, message: expect.stringMatching(text) });

/** The server's second listener, with the certificate that it made for itself. */
async function secureListener(topic) {
  const resources = [{ type: kafkajs.ConfigResourceTypes.BROKER, name: '1', configNames: ['advertised.listeners'] }];
  const reply = await topic.admin((admin) => admin.describeConfigs({ resources, includeSynonyms: false }));
  const [, host, port] = /SECURE:\/\/([^:]+):(\d+)/.exec(reply.resources[0].configEntries[0].configValue);
  const probe = connect({ host, port: Number(port), rejectUnauthorized: false });
  await once(probe, 'secureConnect');
  const ca = String(probe.getPeerX509Certificate());
  probe.destroy();
  return { brokers: [`${host}:${port}`], ca };
}

/** The test server takes tokens with no signature. */
async function oauthBearerProvider() {
  const parts = [{ alg: 'none' }, { sub: 'test', exp: Math.round(Date.now() / 1_000) + 600 }];
  return { value: `${parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.` };
}

const login = { mechanism: 'plain', username: 'test', password: 'test' };
const ways = {
  plain: (ca) => ({ ssl: { ca }, sasl: login }),
  scram: (ca) => ({ ssl: { ca: [Buffer.from(ca)] }, sasl: { ...login, mechanism: 'scram-sha-512' } }),
  oauthbearer: (ca) => ({ ssl: { ca }, sasl: { mechanism: 'oauthbearer', oauthBearerProvider } }),
  "librdkafka's own properties": (ca) => ({
    librdkafka: {
      'security.protocol': 'SASL_SSL',
      'ssl.ca.pem': ca,
      'sasl.mechanisms': 'PLAIN',
      'sasl.username': 'test',
      'sasl.password': 'test',
    },
  }),
};

test.for(Object.keys(ways))('a login by %s works over TLS with only Read and Write allowed', async (way) => {
  const topic = await Topic.create();
  const { brokers, ca } = await secureListener(topic);
  const access = { brokers, ...ways[way](ca) };
  await allow(topic, Resource.TOPIC, Operation.WRITE);
  await allow(topic, Resource.TOPIC, Operation.READ);
  await allow(topic, Resource.GROUP, Operation.READ);

  const sent = await publisherOn(topic, access).publish([
    { id: '1', destination: topic.name, body: null, headers: [] },
  ]);
  expect(sent).toMatchObject([{ status: 'confirmed' }]);
  const subscription = await open(topic, access);

  expect(await ack(subscription, await receive(subscription, 1))).toEqual(['accepted']);
});

test('a missing permission names the topic or the group', async () => {
  const topic = await Topic.create();
  const { brokers, ca } = await secureListener(topic);
  const consume = async () => receive(await open(topic, { brokers, ...ways.plain(ca) }), 1);

  await expect(consume()).rejects.toMatchObject(failure('SOURCE_DENIED', /^topics /));
  await allow(topic, Resource.TOPIC, Operation.READ);
  await expect(consume()).rejects.toMatchObject(failure('SOURCE_DENIED', /^groupId /));
});

test('a wrong password, a failing token provider and an untrusted certificate are each named', async () => {
  const topic = await Topic.create();
  const { brokers, ca } = await secureListener(topic);
  const errorOf = (options) => open(topic, { brokers, ssl: { ca }, sasl: login, ...options }).catch((error) => error);
  const noToken = () => Promise.reject(new Error('the issuer is down'));

  const errors = await Promise.all([
    errorOf({ sasl: { ...login, password: 'hunter2' } }),
    errorOf({ sasl: { mechanism: 'oauthbearer', oauthBearerProvider: noToken } }),
    errorOf({ ssl: true }),
  ]);

  expect(errors).toMatchObject([
    failure('SOURCE_DENIED', /sasl/),
    failure('SOURCE_DENIED', /the issuer is down/),
    failure('SOURCE_UNREACHABLE', /certificate.*ssl/),
  ]);
  expect(errors[0].message).not.toContain('hunter2');
});

test('a mistyped topic is an error, and is not created', async () => {
  const topic = await Topic.create();
  const typo = `${topic.name}-typo`;

  await expect(open(topic, { topics: [topic.name, typo] })).rejects.toMatchObject(failure('SOURCE_NOT_FOUND', typo));
  expect(await topic.admin((admin) => admin.listTopics())).not.toContain(typo);
});

test('what librdkafka or the broker will not take is an invalid option', async () => {
  const topic = await Topic.create();
  const unknown = { librdkafka: { 'fetch.wiat.max.ms': 5 } };

  expect(() => sourceOn(topic, unknown)).toThrow(/fetch\.wiat\.max\.ms/);
  expect(() => publisherOn(topic, unknown)).toThrow(/fetch\.wiat\.max\.ms/);
  expect(() => sourceOn(topic, { sessionTimeout: '9s', librdkafka: { 'group.protocol': 'consumer' } })).toThrow(
    /^sessionTimeout/,
  );
  await expect(open(topic, { librdkafka: { 'max.poll.interval.ms': 5 } })).rejects.toMatchObject(
    failure('INVALID_OPTION', /max\.poll\.interval\.ms/),
  );
  await expect(
    open(topic, { sessionTimeout: 500 }).then((subscription) => receive(subscription, 1)),
  ).rejects.toMatchObject(failure('INVALID_OPTION', /sessionTimeout/));
});
