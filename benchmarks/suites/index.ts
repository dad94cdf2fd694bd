import { idle, memory, through } from './brokers.ts';
import { growth } from './growth.ts';
import { core, distance, latency, libraries, relay, workers } from './no-broker.ts';
import { operating } from './operating.ts';
import { crash, deadLetters, followers, handoff, idleConsumers, largeBodies } from './scenarios.ts';
import { searchCost } from './search-cost.ts';
import type { Suite } from './suite.ts';

export const SUITES: Readonly<Record<string, Suite>> = {
  core,
  libraries,
  relay,
  latency,
  distance,
  kafka: through('kafka'),
  rabbitmq: through('amqp'),
  sqs: through('sqs'),
  pubsub: through('pubsub'),
  workers,
  memory,
  idle,
  growth,
  operating,
  'search-cost': searchCost,
  followers,
  'dead-letters': deadLetters,
  handoff,
  'idle-consumers': idleConsumers,
  crash,
  'large-bodies': largeBodies,
};
