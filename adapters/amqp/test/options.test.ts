import { amqpPublisher, amqpSource } from 'quittance/amqp';
import { expect, test } from 'vitest';

const valid = { url: 'amqp://app:s3cret@broker.test', address: 'orders' };
const nameOf = (options) => amqpSource({ ...valid, ...options }).name;

function refusal(make) {
  try {
    return make();
  } catch (error) {
    return error;
  }
}

test.for([
  [{ url: undefined }, /url must be a string/],
  [{ url: 'http://app:s3cret@broker.test' }, /url must look like/],
  [{ url: 'broker.test:5672' }, /url must look like/],
  [{ url: 'amqp://app:12/s3cret@broker.test' }, /Percent-encode/],
  [{ url: 'amqp://app:s3cret%@broker.test' }, /Percent-encode/],
  [{ url: 'amqp://broker.test?password=s3cret' }, /no query/],
  [{ url: [] }, /empty list/],
  [{ url: ['amqps://a.test', 'amqp://app:s3cret@b.test'] }, /same scheme/],
  [{ url: ['amqp://a.test/shop', 'amqp://app:s3cret@b.test'] }, /virtual host/],
  [{ url: 'failover:(amqp://app:s3cret@a.test,amqp://b.test)' }, /Give a list/],
  [{ url: 'amqp://app:s3cret@a.test,amqp://b.test' }, /Give a list/],
  [{ url: 'amqp://app:s3cret@a.test:5672,b.test:5672' }, /Give a list/],
  [{ address: '' }, /address/],
  [{ adress: 'orders' }, /Did you mean 'address'/],
  [{ reconnect: true }, /no option 'reconnect'/],
  [{ ca: 's3cret' }, /ca is a TLS option/],
  [{ broker: 'rabbit' }, /broker must be one of/],
  [{ capabilities: 'queue' }, /list of strings/],
  [{ idle_time_out: 30 }, /idle_time_out/],
])('%j is refused, without the password', ([options, message]) => {
  for (const make of [amqpSource, amqpPublisher]) {
    const error = refusal(() => make({ ...valid, ...options }));
    expect(error.code).toBe('INVALID_OPTION');
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('s3cret');
  }
});

test.for([{ lockDuration: '6m' }, { deliveryLimit: 0 }, { name: '' }, { orderByGroup: 'yes' }])(
  'a source refuses %j',
  (options) => {
    expect(() => nameOf(options)).toThrow(Object.keys(options)[0]);
  },
);

test('the name has no credential, and survives a new password, TLS and another spelling', () => {
  const variants = [
    {},
    { url: ['amqp+ssl://app:pa,ss@broker.test'] },
    { url: 'amqps://other:pass@BROKER.test:5671/' },
    { url: 'amqp://broker.test:5672/%2F', address: '/queues/orders' },
  ];
  expect(new Set(variants.map(nameOf))).toEqual(new Set(['amqp:broker.test orders']));
});

test('different queues have different names', () => {
  const variants = [
    {},
    { url: 'amqp://broker.test:5673' },
    { url: 'amqp://broker.test/shop' },
    { url: 'amqp://broker.test', hostname: 'vhost:bank' },
    { address: 'shop/orders' },
  ];
  expect(new Set(variants.map(nameOf)).size).toBe(variants.length);
});

test('several hosts have one name in any order, and take over the custody of any of them', () => {
  const url = ['amqp://b.test', 'amqp://a.test'];
  expect([url, url.toReversed()].map((each) => nameOf({ url: each }))).toEqual(
    Array(2).fill('amqp:a.test,b.test orders'),
  );
  const { formerNames } = amqpSource({ ...valid, url });
  const earlier = ['amqp:b.test orders', 'amqp:a.test,c.test orders'];
  const others = ['amqp:c.test orders', 'amqp:a.test refunds', 'amqp:a.test/shop orders', 'orders'];
  expect(formerNames([...earlier, ...others])).toEqual(earlier);
});
