// These modules do not load the client, whose binary `test` does not need.
import { expect, test } from 'vitest';
import { checkAccess } from '../src/config/options.ts';
import { memberConfig, observerConfig, producerConfig } from '../src/config/roles.ts';

const access = (options) => checkAccess('confluentSource', { brokers: ['localhost:9092'], ...options }, []);
const login = { mechanism: 'plain', username: 'billing', password: 'hunter2' };

test.for([
  ['enable.auto.commit', true],
  ['auto.commit.enable', 'true'],
  ['auto.offset.reset', 'latest'],
  ['topic.auto.offset.reset', 'latest'],
  ['isolation.level', 'read_uncommitted'],
  ['check.crcs', true],
  ['acks', 1],
  ['request.required.acks', 0],
  ['topic.acks', 1],
  ['partitioner', 'consistent_random'],
  ['allow.auto.create.topics', true],
  ['transactional.id', 'x'],
  ['delivery.timeout.ms', 0],
  ['delivery.report.only.error', true],
  ['rebalance_cb', true],
  ['group.id', 'other'],
  ['metadata.broker.list', 'elsewhere:9092'],
  ['session.timeout.ms', 45_000],
])('%s cannot be set to %s', ([name, value]) => {
  expect(() => access({ librdkafka: { [name]: value } })).toThrow(`librdkafka['${name}'] cannot be set.`);
});

test("a property that repeats the driver's own value, or is undefined, changes nothing", () => {
  const librdkafka = { acks: -1, 'enable.auto.commit': 'False', 'group.instance.id': undefined };
  expect(access({ librdkafka })).toEqual(access({}));
});

test.for([
  [{ socketFactory() {} }, /cannot take socketFactory/],
  [{ maxBatchBytes: 1 }, /cannot take maxBatchBytes/],
  [{ librdkafka: 'acks=all' }, /^librdkafka must be an object/],
  [{ librdkafka: { 'sasl.password': ['hunter2'] } }, /must be a string, a number or a boolean/],
  [{ ssl: { servername: 'kafka' } }, /servername/],
  [{ ssl: { ca: '/etc/ca.pem' } }, /^ssl.ca must be the content of a PEM file/],
  [{ sasl: { mechanism: 'aws' } }, /^sasl.mechanism/],
  [{ sasl: { ...login, password: undefined } }, /^sasl.password/],
  [{ sasl: { mechanism: 'oauthbearer' } }, /^sasl.oauthBearerProvider/],
  [{ ssl: true, sasl: login, librdkafka: { 'security.protocol': 'sasl_plaintext' } }, /already set by ssl or sasl/],
  [{ brokers: ['kafka://billing:hunter2@localhost:9092'] }, /^brokers\[0\]/],
])('%j is refused, and no secret is quoted', ([options, message]) => {
  expect(() => access(options)).toThrow(message);
  expect(() => access(options)).not.toThrow(/hunter2/);
});

test.for([
  [{}, undefined],
  [{ ssl: true }, 'ssl'],
  [{ ssl: false, sasl: login }, 'sasl_plaintext'],
  [{ ssl: {}, sasl: login }, 'sasl_ssl'],
])('%j chooses the security protocol %s', ([options, protocol]) => {
  expect(access(options).properties['security.protocol']).toBe(protocol);
});

test('no client sends telemetry unless asked to, and only a member has the static id', () => {
  const given = access({ librdkafka: { 'group.instance.id': 'pod-0' } });
  const [member, observer] = [memberConfig(given, 'billing', 6_000), observerConfig(given, 'billing')];

  expect([member, observer, producerConfig(given)]).toMatchObject(Array(3).fill({ 'enable.metrics.push': false }));
  expect([member['group.instance.id'], observer['group.instance.id']]).toEqual(['pod-0', undefined]);
});
