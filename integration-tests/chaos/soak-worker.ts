import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker, type Worker } from 'quittance';
import { postgresLedger } from 'quittance/postgres';
import { sourceOf } from '../brokers/spec.ts';
import { report } from '../workers/harness.ts';
import { handlerOf } from './handlers.ts';
import type { Release, SoakSettings } from './protocol.ts';
import { watchProcess } from './vitals.ts';

const sampleEveryMs = 5_000;
const startAgainMs = 1_000;

const settings: SoakSettings = JSON.parse(process.argv[2] ?? '');
let handled = 0;

if (settings.watched) {
  const read = watchProcess();
  setInterval(() => report({ kind: 'vitals', vitals: { ...read(), handled } }), sampleEveryMs).unref();
}

const ledger = postgresLedger({ connectionString: settings.databaseUrl });

async function start(): Promise<Worker> {
  const release: Release = JSON.parse(readFileSync(settings.releaseFile, 'utf8'));
  const source = await sourceOf(settings.source);
  const handler = handlerOf(release, settings);
  const started = createWorker({
    ledger,
    shutdownGrace: '3s',
    consumers: [
      {
        name: release.consumer,
        source,
        handler,
        concurrency: 100,
        buffer: { messages: settings.buffered },
        holdFollowers: true,
      },
    ],
  });
  started.on('settled', () => handled++);
  // A worker refuses to start while its ledger or its broker is away.
  for (;;) {
    const [outcome] = await Promise.allSettled([started.start()]);
    if (outcome.status === 'fulfilled') return started;
    console.error(`The worker did not start: ${outcome.reason}`);
    await sleep(startAgainMs);
  }
}

let worker = await start();
process.on('SIGUSR2', async () => {
  await worker.stop();
  worker = await start();
  report({ kind: 'consuming' });
});
process.once('SIGTERM', async () => {
  report({ kind: 'stopping' });
  await worker.stop();
  await ledger.close();
});
report({ kind: 'consuming' });
