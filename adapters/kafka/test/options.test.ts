import { kafkaPublisher, kafkaSource } from 'quittance/kafka';
import { expect, test } from 'vitest';
import { Topics } from '../src/consume/topics.ts';

const valid = { brokers: ['127.0.0.1:9092'], groupId: 'billing', topics: ['orders'] };

test.for([
  [{ brokers: '127.0.0.1:9092' }, /^brokers must be a list/],
  [{ brokers: [] }, /^brokers must be a list/],
  [{ brokers: ['127.0.0.1'] }, /^brokers\[0\] must be one host:port/],
  [{ brokers: ['127.0.0.1:9092,127.0.0.1:9093'] }, /^brokers\[0\] must be one host:port/],
  [{ brokers: ['127.0.0.1:99999'] }, /^brokers\[0\] must be one host:port/],
  [{ groupId: undefined }, /^groupId must be a string/],
  [{ topics: ['^orders-.*'] }, /^topics\[0\] must be a topic's name.*or a RegExp/],
  [{ startFrom: '2024-01-01' }, /^startFrom must be/],
  [{ startFrom: new Date('never') }, /^startFrom must be/],
  [{ startFrom: new Date('9999-01-01') }, /^startFrom .* is in the future/],
  [{ topics: ['orders', 'with space'] }, /^topics\[1\] must be a topic's name/],
  [{ topic: 'orders' }, /Did you mean 'topics'/],
  [{ autoCommit: true }, /has no option 'autoCommit'/],
  [{ sessionTimeout: 30 }, /^sessionTimeout \(30ms\) is below/],
  [{ runAhead: { records: 0 } }, /^runAhead.records must be/],
  [{ ssl: 'true' }, /^ssl must be/],
  [{ sasl: { username: 'test' } }, /^sasl.mechanism must be/],
])('a source with %o is refused before it connects', ([change, message]) => {
  expect(() => kafkaSource({ ...valid, ...change })).toThrow(message);
});

test('a publisher cannot be asked for fewer acks', () => {
  expect(() => kafkaPublisher({ brokers: valid.brokers, acks: 1 })).toThrow(/has no option 'acks'/);
});

test('a login in an address is not quoted', () => {
  expect(() => kafkaSource({ ...valid, brokers: ['kafka://me:hunter2@127.0.0.1:9092'] })).toThrow(
    expect.objectContaining({ code: 'INVALID_OPTION', message: expect.not.stringContaining('hunter2') }),
  );
});

test("a source's name depends on its group and topics, and not on their order or the brokers", () => {
  const one = kafkaSource({ ...valid, topics: ['refunds', 'orders', 'orders'] });
  const other = kafkaSource({ ...valid, brokers: [' [::1]:9093'], topics: ['orders', 'refunds'] });

  expect([one.name, other.name]).toEqual(['kafka:billing:orders,refunds', 'kafka:billing:orders,refunds']);
});

test('a source keeps its custody when names become a pattern and back, even one with a colon', () => {
  const named = kafkaSource(valid);
  const matching = kafkaSource({ ...valid, topics: [/^(?:orders|refunds)$/] });

  expect(matching.formerNames([named.name])).toEqual([named.name]);
  expect(named.formerNames([matching.name])).toEqual([matching.name]);
});

test("of its group's names, a source prefers one with a topic or a pattern that it still reads", () => {
  const known = ['kafka:billing:archive', 'kafka:billing:/^eu-/', 'kafka:billing:orders,refunds', 'kafka:other:orders'];
  const firstFor = (...topics) => kafkaSource({ ...valid, groupId: 'billing', topics }).formerNames(known)[0];

  expect([firstFor('orders', 'new'), firstFor(/^ref/)]).toEqual([known[2], known[2]]);
  expect([firstFor(/^eu-/, 'new'), firstFor('new')]).toEqual([known[1], known[0]]);
});

test("a pattern matches every topic whatever its flags, but none of Kafka's own", () => {
  const topics = new Topics(['named', /s/g]);

  expect(topics.among(['orders', 'sales', 'other', '__consumer_offsets'])).toEqual(['named', 'orders', 'sales']);
});
