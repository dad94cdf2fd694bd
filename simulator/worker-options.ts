import type { Ledger, Logger, WorkerOptions } from 'quittance';
import type { HandlerParts } from './behaviours.ts';
import { handlerOf } from './handlers.ts';
import { type Release, relays } from './releases.ts';
import type { Order } from './scenario.ts';
import { LEASE_MS } from './timing.ts';
import type { WatchedBroker } from './watched-broker.ts';

export interface WorkerParts extends Omit<HandlerParts, 'occurredAt'> {
  readonly ledger: Ledger;
  readonly broker: WatchedBroker;
}

function ignore(): void {}

/** The service's own code, as one release has it. */
export function workerOptionsOf(release: Release, parts: WorkerParts): WorkerOptions {
  const { process, clock, ledger, broker, epochMs, facts, note } = parts;
  const { consumer, deadLetter, watermark, messages } = facts.scenario;
  const firstSent = ({ id }: Order): number => epochMs + (messages.find(({ order }) => order?.id === id)?.atMs ?? 0);
  const occurredAt = watermark ? firstSent : undefined;
  const handlers = release.handlers.map((spec) => handlerOf(spec, { ...parts, occurredAt }));
  const log: Logger['warn'] = (fields, message) => note(`${process} logs: ${message}. ${fields.reason ?? ''}`);
  return {
    ledger,
    consumers: [
      {
        ...consumer,
        name: release.consumer,
        source: broker.source(release),
        handler: release.skips
          ? parts.core.route({ by: 'type', to: { refund: handlers }, otherwise: 'skip' })
          : handlers,
        deadLetter: deadLetter === 'publisher' ? { publisher: broker.deadLetters(), destination: 'dead' } : deadLetter,
      },
    ],
    destinations: relays(release) ? { receipts: broker.receipts() } : {},
    shutdownGrace: LEASE_MS,
    logger: { debug: ignore, info: ignore, warn: log, error: log },
    '~runtime': clock,
  };
}
