// What must not compile. The type checker fails on a line here that does.
import { confirmed, createWorker, external, type Ledger, route, type Source, transactional } from 'quittance';
import { kyselyDriver } from 'quittance/kysely';
import { z } from 'zod';

declare const ledger: Ledger;
declare const source: Source;

const schema = z.object({ type: z.literal('placed'), id: z.string() });
const shared = { workflow: 'w', schema, key: (): string => 'k' };
const run = (): void => {};
const handler = transactional({ ...shared, run });

// @ts-expect-error A key is required.
transactional({ workflow: 'w', run });
// @ts-expect-error The schema has no such field.
transactional({ ...shared, key: (order) => order.total, run });
// @ts-expect-error Without a schema, nothing is known of the payload.
transactional({ workflow: 'w', key: (order) => order.id, run });
// @ts-expect-error A key cannot wait.
transactional({ ...shared, key: async () => 'k', run });
// @ts-expect-error A handler has one form.
transactional({ ...shared, run, writes: () => [] });
// @ts-expect-error Writes has no transaction.
transactional({ ...shared, writes: (_, { tx }) => tx.query('') });
// @ts-expect-error A duration has a unit.
transactional({ ...shared, run, retention: '30' });
// @ts-expect-error A fingerprint picks from the payload's fields.
transactional({ ...shared, run, fingerprint: { pick: ['total'] } });

const driver = kyselyDriver<{ orders: { id: string } }>();
// @ts-expect-error The database has no such table.
transactional({ ...shared, driver, run: (_, { tx }) => tx.deleteFrom('carts').execute() });
// @ts-expect-error With a driver, tx is not pg's.
transactional({ ...shared, driver, run: (_, { tx }) => tx.query('select') });

// @ts-expect-error A return is not evidence.
external({ ...shared, attempt: async () => ({ id: 'ch-1' }) });
// @ts-expect-error No transaction is open during an outside call.
external({ ...shared, attempt: (_, { tx }) => confirmed(tx) });
// @ts-expect-error A lookup must say what it found.
external({ ...shared, attempt: () => confirmed('ch-1'), lookup: () => undefined });

// @ts-expect-error Unknown types need a policy.
route({ by: 'type', to: { placed: handler } });
// @ts-expect-error The schema has no such type.
route({ schema, by: 'type', to: { shipped: () => handler }, otherwise: 'skip' });

// @ts-expect-error A plain function says nothing of its effect.
createWorker({ ledger, consumers: [{ source, handler: run }] });
// @ts-expect-error There is no such envelope.
createWorker({ ledger, consumers: [{ source, handler, envelope: 'soap' }] });
// @ts-expect-error There is no such event.
createWorker({ ledger }).on('acked', run);
