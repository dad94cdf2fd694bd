import { type PGlite, parse, protocol, type Results } from '@electric-sql/pglite';
import type { ClaimedMessage } from '@quittance/core';
import type { PgliteLedger } from 'quittance/pglite';
import type { Facts } from './facts.ts';

// Work that costs much of a run and decides nothing about a message.

/** Leaves out a worker's checks of the server's settings, and its looks at tables that are known to be empty. */
export function withShortcuts(ledger: PgliteLedger, facts: Facts): PgliteLedger {
  const store = ledger['~store'];
  const { custody, outbox, operating } = store;
  const claim = async (...request: Parameters<typeof custody.claim>): Promise<ClaimedMessage[]> =>
    facts.tables.custody.size > 0 ? custody.claim(...request) : [];
  const due = async (...request: Parameters<typeof outbox.due>): Promise<string[]> =>
    facts.tables.outbox.size > 0 ? outbox.due(...request) : [];
  const dueInCustody = async (consumers: readonly string[]): Promise<string[]> =>
    facts.tables.custody.size > 0 ? custody.due(consumers) : [];
  const unserved = async (...request: Parameters<typeof operating.unserved>): ReturnType<typeof operating.unserved> =>
    facts.tables.custody.size + facts.tables.operations.size > 0 ? operating.unserved(...request) : [];
  const open = async (): Promise<{ durability: string }> => ({ durability: 'simulated' });
  const parts = {
    custody: { ...custody, claim, due: dueInCustody },
    outbox: { ...outbox, due },
    operating: { ...operating, unserved },
  };
  return { ...ledger, '~store': { ...store, open, ...parts } };
}

/**
 * PGlite's own `exec` enters the engine twice and then syncs its files, for every BEGIN and COMMIT. There is no disk
 * for a commit to wait for.
 */
export function execInOneCall(engine: PGlite): void {
  engine.exec = async (text, options): Promise<Results[]> => {
    const query = protocol.serialize.query(text.replace(';set local synchronous_commit = on', ''));
    const replies = await engine.execProtocolStream(query, { syncToFs: false });
    return parse.parseResults(replies, engine.parsers, options);
  };
}
