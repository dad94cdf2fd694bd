import { createServer } from 'node:http';
import { createWorker, route } from 'quittance';
import { httpSource } from 'quittance/http';
import { postgresLedger } from 'quittance/postgres';
import { sqsPublisher, sqsSource } from 'quittance/sqs';
import { eventHandlers, orderHandlers } from './handlers.ts';
import { stripeClient } from './stripe.ts';

const { DATABASE_URL, QUEUE_URL = '', RECEIPTS_QUEUE_URL = '', HOST, PORT = '3000' } = process.env;
const { STRIPE_SECRET_KEY = '', STRIPE_WEBHOOK_SECRET, STRIPE_URL } = process.env;
if (!STRIPE_WEBHOOK_SECRET) throw new Error("Set STRIPE_WEBHOOK_SECRET to the endpoint's signing secret.");

const stripe = stripeClient(STRIPE_SECRET_KEY, STRIPE_URL);
const webhook = httpSource({
  name: 'stripe',
  verify: (body, { headers }) =>
    Boolean(stripe.webhooks.constructEvent(body, headers['stripe-signature'] ?? '', STRIPE_WEBHOOK_SECRET)),
  id: (body) => JSON.parse(body.toString()).id,
});
const server = createServer(webhook.handle).listen(Number(PORT), HOST);

const ledger = postgresLedger({ connectionString: DATABASE_URL });
await createWorker({
  ledger,
  consumers: [
    {
      source: sqsSource({ queueUrl: QUEUE_URL }),
      handler: route({ by: 'type', to: orderHandlers(stripe), otherwise: 'dead-letter' }),
    },
    { source: webhook, handler: route({ by: 'type', to: eventHandlers, otherwise: 'dead-letter' }) },
  ],
  destinations: {
    refunds: sqsPublisher({ queueUrl: QUEUE_URL }),
    receipts: sqsPublisher({ queueUrl: RECEIPTS_QUEUE_URL }),
  },
}).run();
// After the worker, which answers the requests that it has begun.
server.close();
await ledger.close();
