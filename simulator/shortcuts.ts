import { type PGlite, parse, protocol, type Results } from '@electric-sql/pglite';
import type { ClaimedMessage } from '@quittance/core';
import type { PgliteLedger } from 'quittance/pglite';
import type { Facts } from './facts.ts';

// Work that costs much of a run and decides nothing about a message.

/** Leaves out a worker's checks of the server's settings, and its polls of a table that is known to be empty. */
export function withShortcuts(ledger: PgliteLedger, facts: Facts): PgliteLedger {
  const store = ledger['~store'];
  const { custody, outbox } = store;
  const claim = async (...request: Parameters<typeof custody.claim>): Promise<ClaimedMessage[]> =>
    facts.tables.custody.size > 0 ? custody.claim(...request) : [];
  const due = async (...request: Parameters<typeof outbox.due>): Promise<string[]> =>
    facts.tables.outbox.size > 0 ? outbox.due(...request) : [];
  const dueInCustody = async (consumers: readonly string[]): Promise<string[]> =>
    facts.tables.custody.size > 0 ? custody.due(consumers) : [];
  const open = async (): Promise<{ durability: string }> => ({ durability: 'simulated' });
  return {
    ...ledger,
    '~store': { ...store, open, custody: { ...custody, claim, due: dueInCustody }, outbox: { ...outbox, due } },
  };
}

/** PGlite's own `exec` enters the engine twice and then syncs its files, for every BEGIN and COMMIT. */
export function execInOneCall(engine: PGlite): void {
  engine.exec = async (text, options): Promise<Results[]> => {
    const replies = await engine.execProtocolStream(protocol.serialize.query(text), { syncToFs: false });
    return parse.parseResults(replies, engine.parsers, options);
  };
}
