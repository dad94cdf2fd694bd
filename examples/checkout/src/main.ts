import pg from 'pg';
import { sqsPublisher } from 'quittance/sqs';
import { checkout } from './app.ts';

const { DATABASE_URL, QUEUE_URL = '', PORT = '3000' } = process.env;

const pool = new pg.Pool({ connectionString: DATABASE_URL });
const app = checkout(pool, sqsPublisher({ queueUrl: QUEUE_URL }));
// Without these, a connection that breaks would end the process. A statement on it fails by itself.
pool.on('connect', (client) => client.on('error', ({ message }) => app.log.warn(`A connection broke: ${message}`)));
pool.on('error', () => {});

// The signals stay the application's: worker.start() listens for none.
for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => app.close().then(() => pool.end()));
await app.listen({ port: Number(PORT) });
