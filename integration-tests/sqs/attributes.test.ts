import { randomUUID } from 'node:crypto';
import { SQS } from '@aws-sdk/client-sqs';
import { createWorker, PermanentError, route, transactional } from 'quittance';
import { sqsPublisher, sqsSource } from 'quittance/sqs';
import { expect, onTestFinished, test } from 'vitest';
import { ledgerFor } from '../ledger/subject.ts';
import { freshDatabase, server } from '../servers/index.ts';

const AWSTraceHeader = 'Root=1-5759e988-bd862e3fe1be46a994272793;Sampled=1';

test('system attributes and ten of its own reach the route and the handler, through custody and a dead letter', async () => {
  const access = { endpoint: (await server('moto')).url, region: 'us-east-1' };
  const sqs = new SQS(access);
  onTestFinished(() => sqs.destroy());
  const create = async () =>
    (await sqs.createQueue({ QueueName: `${randomUUID()}.fifo`, Attributes: { FifoQueue: 'true' } })).QueueUrl;
  const [queueUrl, deadLetters] = [await create(), await create()];
  const own = Array.from({ length: 10 }, (_, index) => [`n${index}`, String(index)]);
  await sqs.sendMessage({
    QueueUrl: queueUrl,
    MessageBody: '{}',
    MessageGroupId: 'orders',
    MessageDeduplicationId: 'order-1',
    MessageSystemAttributes: { AWSTraceHeader: { DataType: 'String', StringValue: AWSTraceHeader } },
    MessageAttributes: Object.fromEntries(
      own.map(([name, StringValue]) => [name, { DataType: 'Number', StringValue }]),
    ),
  });

  const seen = {};
  function handlerFor(workflow, run = () => {}) {
    const handler = transactional({
      workflow,
      key: (_, { headers }) => headers['sqs:MessageDeduplicationId'],
      async run(_, { tx, delivery }) {
        seen[workflow] = delivery;
        await tx.query('select 1');
        run();
      },
    });
    return route({ by: { header: 'sqs:MessageGroupId' }, to: { orders: handler }, otherwise: 'skip' });
  }
  const worker = createWorker({
    ledger: ledgerFor({ connectionString: (await freshDatabase()).url }),
    migrate: true,
    logger: false,
    consumers: [
      {
        source: sqsSource({ ...access, queueUrl, waitTimeSeconds: 1 }),
        ackAfter: 'handoff',
        deadLetter: sqsPublisher({ ...access, queueUrl: deadLetters }),
        handler: handlerFor('from-custody', () => {
          throw new PermanentError('declined');
        }),
      },
      {
        source: sqsSource({ ...access, queueUrl: deadLetters, waitTimeSeconds: 1 }),
        handler: handlerFor('dead-letter'),
      },
    ],
  });
  onTestFinished(async () => void (await worker.stop()));
  await worker.start();
  await expect.poll(() => Object.keys(seen)).toHaveLength(2);

  const original = seen['from-custody'];
  expect(original.headers).toMatchObject({
    ...Object.fromEntries(own),
    'sqs:DataType:n9': 'Number',
    'sqs:MessageGroupId': 'orders',
    'sqs:MessageDeduplicationId': 'order-1',
    'sqs:AWSTraceHeader': AWSTraceHeader,
    'sqs:SenderId': expect.any(String),
  });
  expect(seen['dead-letter']).toMatchObject({
    id: original.id,
    headers: { ...original.headers, 'quittance-cause': expect.any(String) },
  });
});
