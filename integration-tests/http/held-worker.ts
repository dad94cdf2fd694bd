import { createWorker } from 'quittance';
import { httpSource } from 'quittance/http';
import { postgresLedger } from 'quittance/postgres';
import { announcing, holdIfAsked } from '../workers/harness.ts';
import { shortLeaseMs } from '../workers/protocol.ts';
import { listen } from './endpoint.ts';
import { chargeOrder, recordOrder } from './shop.ts';

interface Settings {
  readonly databaseUrl: string;
  readonly port: number;
  readonly kind: 'transactional' | 'external';
}

const { databaseUrl, port, kind }: Settings = JSON.parse(process.argv[2] ?? '');
const source = httpSource({ name: 'orders', verify: 'none' });
const make = kind === 'external' ? chargeOrder : recordOrder;
const handler = make((orderId) => holdIfAsked({ orderId }), { duration: shortLeaseMs });

await listen(source.handle, port);
const ledger = postgresLedger({ connectionString: databaseUrl });
await createWorker({ ledger, consumers: [{ source: announcing(source), handler }] }).run();
