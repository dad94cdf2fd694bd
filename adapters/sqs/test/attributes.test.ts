import { expect, test } from 'vitest';
import { headersOf } from '../src/attributes.ts';
import { toEntry } from '../src/entry.ts';

const numbered = (count) => Array.from({ length: count }, (_, index) => [`h${index}`, `v${index}`]);
const marks = [
  ['quittance-cause', 'malformed'],
  ['quittance-id', 'first'],
];
const fieldsOf = (headers) => toEntry({ id: 'copy', destination: '', body: Buffer.from('x'), headers }, false).fields;
const sorted = (headers) => headers.toSorted(([a], [b]) => a.localeCompare(b));

test.for([0, 7, 8, 9, 10, 40])('a dead letter with %i headers fits in ten attributes, and all come back', (count) => {
  const headers = [...numbered(count), ['sqs:MessageDeduplicationId', 'once'], ...marks];
  const { MessageAttributes } = fieldsOf(headers);
  expect(Object.keys(MessageAttributes).length).toBeLessThanOrEqual(10);
  expect(Object.keys(MessageAttributes).filter((name) => /^h\d/.test(name))).toHaveLength(Math.min(count, 9));
  expect(sorted(headersOf({ MessageAttributes }))).toEqual(sorted(headers));
});

test("a dead letter keeps another broker's headers that SQS has no place for", () => {
  const odd = [
    ['a b', '\uffff\0€'],
    ['empty', ''],
    ['twice', '1'],
    ['twice', Uint8Array.of(0, 255)],
    ['quittance-headers', 'mine'],
  ];
  const { MessageAttributes } = fieldsOf([...odd, ...marks]);
  expect(MessageAttributes['quittance-headers'].DataType).toBe('String');
  expect(headersOf({ MessageAttributes })).toEqual([...marks.toReversed(), ...odd]);
});

test("a message that passes on a delivery's headers keeps nine as attributes, with their types, group and trace", () => {
  const trace = 'Root=1-5759e988-bd862e3fe1be46a994272793';
  const said = [
    ['sqs:DataType:h0', 'String.label'],
    ['sqs:MessageGroupId', 'tenant'],
    ['sqs:AWSTraceHeader', trace],
  ];
  const fields = fieldsOf([...numbered(9), ...said]);
  expect(Object.keys(fields.MessageAttributes)).toEqual([...numbered(9).map(([name]) => name), 'quittance-headers']);
  expect(fields).toMatchObject({
    MessageAttributes: { h0: { DataType: 'String.label' } },
    MessageGroupId: 'tenant',
    MessageSystemAttributes: { AWSTraceHeader: { StringValue: trace } },
  });
  expect(headersOf(fields)).toContainEqual(['quittance-id', 'copy']);
});

test("a copy shows the original's system attributes, but cannot speak for SQS about its sender", () => {
  const { MessageAttributes } = fieldsOf([
    ['sqs:SenderId', 'producer'],
    ['sqs:MessageDeduplicationId', 'original'],
    ...marks,
  ]);
  const Attributes = { SenderId: 'worker', MessageDeduplicationId: 'copy', ApproximateReceiveCount: '1' };
  expect(headersOf({ MessageAttributes, Attributes }).filter(([name]) => name.startsWith('sqs:'))).toEqual([
    ['sqs:SenderId', 'producer'],
    ['sqs:MessageDeduplicationId', 'original'],
    ['sqs:SenderId', 'worker'],
  ]);
});

test.for(['{', 'null', '[1]', '[[1,"a"]]', '[["a",{}]]', '["ab"]'])(
  'a packed attribute of %s stays a header',
  (StringValue) => {
    const MessageAttributes = { 'quittance-headers': { DataType: 'String', StringValue } };
    expect(headersOf({ MessageAttributes })).toEqual([['quittance-headers', StringValue]]);
  },
);
