import { createWorker } from 'quittance';
import { kafkaSource } from 'quittance/kafka';
import { postgresLedger } from 'quittance/postgres';
import { projectBalances } from './project-balances.ts';

const { DATABASE_URL, KAFKA_BROKERS = 'localhost:9092', TOPIC = 'postings', GROUP_ID = 'balances' } = process.env;

const ledger = postgresLedger({ connectionString: DATABASE_URL });
const source = kafkaSource({ brokers: KAFKA_BROKERS.split(','), groupId: GROUP_ID, topics: [TOPIC] });

await createWorker({ ledger, consumers: [{ source, handler: projectBalances }] }).run();
await ledger.close();
