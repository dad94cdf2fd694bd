import { once } from 'node:events';
import { connect } from 'node:tls';
import kafkajs from 'kafkajs';
import { kafkaSource } from 'quittance/kafka';
import { expect, test } from 'vitest';
import { freePort } from '../servers/free-port.ts';
import { allow } from './acls.ts';
import { ack, receive, Topic } from './topic.ts';

const { AclOperationTypes: Operation, AclResourceTypes: Resource } = kafkajs;

/** The server's second listener, with the certificate that it made for itself. */
async function secureAccess(topic, mechanism = 'plain') {
  const resources = [{ type: kafkajs.ConfigResourceTypes.BROKER, name: '1', configNames: ['advertised.listeners'] }];
  const reply = await topic.admin((admin) => admin.describeConfigs({ resources, includeSynonyms: false }));
  const [, host, port] = /SECURE:\/\/([^:]+):(\d+)/.exec(reply.resources[0].configEntries[0].configValue);
  const probe = connect({ host, port: Number(port), rejectUnauthorized: false });
  await once(probe, 'secureConnect');
  const ca = String(probe.getPeerX509Certificate());
  probe.destroy();
  return { brokers: [`${host}:${port}`], ssl: { ca }, sasl: { mechanism, username: 'test', password: 'test' } };
}

const failure = (code, text) => ({ code, message: expect.stringMatching(text) });

test.for(['plain', 'scram-sha-512'])('TLS with SASL %s works with only Read and Write allowed', async (mechanism) => {
  const topic = await Topic.create();
  const access = await secureAccess(topic, mechanism);
  await allow(topic, Resource.TOPIC, Operation.WRITE);
  await allow(topic, Resource.TOPIC, Operation.READ);
  await allow(topic, Resource.GROUP, Operation.READ);

  await topic.publisher(access).publish([{ id: '1', destination: topic.name, body: null, headers: [] }]);
  const subscription = await topic.open(access);

  expect(await ack(subscription, await receive(subscription, 1))).toEqual(['confirmed']);
  const { unknown } = await kafkaSource({ ...topic.options, ...access }).describe();
  expect(unknown).toEqual([expect.stringMatching(/^retentionMs: .*DescribeConfigs/)]);
});

test('a missing permission names the topic or the group', async () => {
  const topic = await Topic.create();
  const access = await secureAccess(topic);

  await expect(topic.open(access)).rejects.toMatchObject(failure('SOURCE_DENIED', /^topics /));
  await allow(topic, Resource.TOPIC, Operation.READ);
  await expect(topic.open(access)).rejects.toMatchObject(failure('SOURCE_DENIED', /^groupId /));
});

test.for(['plain', 'scram-sha-512'])('a wrong %s password names sasl, and is not quoted', async (mechanism) => {
  const topic = await Topic.create();
  const access = await secureAccess(topic, mechanism);

  const error = await topic
    .open({ ...access, sasl: { ...access.sasl, password: 'hunter2' } })
    .catch((thrown) => thrown);

  expect(error).toMatchObject(failure('SOURCE_DENIED', /sasl/));
  expect(error.message).not.toContain('hunter2');
});

test('an untrusted certificate, or TLS or SASL on the wrong listener, is refused at open', async () => {
  const topic = await Topic.create();
  const { brokers, ssl, sasl } = await secureAccess(topic);

  await expect(topic.open({ brokers, sasl, ssl: true })).rejects.toMatchObject(
    failure('SOURCE_UNREACHABLE', /certificate.*ssl/),
  );
  await expect(topic.open({ brokers, sasl })).rejects.toThrow(/ssl/);
  await expect(topic.open({ brokers, ssl })).rejects.toThrow(/sasl/);
  await expect(topic.open({ sasl })).rejects.toThrow(/sasl/);
});

test('one dead address among the brokers does no harm, and only dead ones are an error', async () => {
  const topic = await Topic.create();
  await topic.send(['x']);
  const dead = `127.0.0.1:${await freePort()}`;

  await expect(topic.open({ brokers: [dead] })).rejects.toMatchObject(failure('SOURCE_UNREACHABLE', /brokers/));
  expect(await receive(await topic.open({ brokers: [dead, topic.server.url] }), 1)).toHaveLength(1);
});

test('a mistyped topic is an error, and is not created', async () => {
  const topic = await Topic.create();
  const typo = `${topic.name}-typo`;

  await expect(topic.open({ topics: [topic.name, typo] })).rejects.toMatchObject(failure('SOURCE_NOT_FOUND', typo));
  expect(await topic.admin((admin) => admin.listTopics())).not.toContain(typo);
});

test('a session timeout that the broker does not allow is an error', async () => {
  const topic = await Topic.create();
  await (await topic.open()).close();

  await expect(topic.open({ sessionTimeout: 500 })).rejects.toMatchObject(failure('INVALID_OPTION', /sessionTimeout/));
});
