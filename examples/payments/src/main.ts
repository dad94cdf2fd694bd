import { createWorker } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { sqsPublisher, sqsSource } from 'quittance/sqs';
import { payments } from './handlers.ts';
import { stripeClient } from './stripe.ts';

const { DATABASE_URL, QUEUE_URL = '', RECEIPTS_QUEUE_URL = '', STRIPE_SECRET_KEY = '', STRIPE_URL } = process.env;

const ledger = postgresLedger({ connectionString: DATABASE_URL });
await createWorker({
  ledger,
  consumers: [
    { source: sqsSource({ queueUrl: QUEUE_URL }), handler: payments(stripeClient(STRIPE_SECRET_KEY, STRIPE_URL)) },
  ],
  destinations: {
    refunds: sqsPublisher({ queueUrl: QUEUE_URL }),
    receipts: sqsPublisher({ queueUrl: RECEIPTS_QUEUE_URL }),
  },
}).run();
await ledger.close();
