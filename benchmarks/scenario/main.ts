// The process of one scenario.
import { once } from 'node:events';
import type { Scenario } from '../plan.ts';
import { deadLettered, followers, handedOff, handled, redriven } from './custody.ts';
import { idleConsumers, largeBodies } from './resources.ts';
import { killed, slow } from './slow.ts';
import { Stage, tell } from './stage.ts';

const SCENARIOS: Record<Scenario['name'], (stage: Stage) => Promise<void>> = {
  handled,
  'dead-lettered': deadLettered,
  redriven,
  'handed off': handedOff,
  followers,
  'idle consumers': idleConsumers,
  slow,
  killed,
  'large bodies': largeBodies,
};

process.on('disconnect', () => process.exit());

const stage = new Stage(JSON.parse(process.argv[2] ?? ''));
await stage.ledger.migrate();
tell({ kind: 'ready' });
await once(process, 'message');
await SCENARIOS[stage.scenario.name](stage);
