// quittance run src/worker.ts
import { createWorker, external } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { sqsPublisher, sqsSource } from 'quittance/sqs';
import { chargeCard } from './charge-card.ts';
import { paymentProvider } from './payment-provider.ts';
import { recordOrder } from './record-order.ts';

function urlOf(what: string, variable: string): string {
  const url = process.env[variable];
  if (!url) throw new Error(`Set ${variable} to the URL of ${what}.`);
  return url;
}

const source = sqsSource({ queueUrl: urlOf('the queue of orders', 'QUEUE_URL') });
const receipts = sqsPublisher({ queueUrl: urlOf('the queue of receipts', 'RECEIPTS_QUEUE_URL') });
const provider = paymentProvider(urlOf('the payment provider', 'PROVIDER_URL'));

export default createWorker({
  ledger: postgresLedger({ connectionString: process.env.DATABASE_URL }),
  consumers: [{ source, handler: [recordOrder, external(chargeCard(provider))], concurrency: 32 }],
  destinations: { receipts },
  health: process.env.HEALTH_PORT ? { port: Number(process.env.HEALTH_PORT), host: '0.0.0.0' } : undefined,
});
