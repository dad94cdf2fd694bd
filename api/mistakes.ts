// What must not compile. The type checker fails on a line here that does.
import {
  absent,
  type Confirmed,
  confirmed,
  createWorker,
  external,
  handled,
  type Ledger,
  notApplied,
  pending,
  route,
  type Source,
  transactional,
} from 'quittance';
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

const attempt = (): Confirmed => confirmed('ch-1');
// @ts-expect-error A pending call needs a deadline.
pending('ch-1');
// @ts-expect-error There is no such option.
notApplied('busy', { retryIn: '20s' });
// @ts-expect-error Only a lookup can find nothing.
external({ ...shared, attempt: () => absent() });
// @ts-expect-error Only onFailure handles a failure.
external({ ...shared, attempt: () => handled('cancelled') });
// @ts-expect-error A refusal that allows another call may be that of an earlier one.
external({ ...shared, attempt, lookup: () => notApplied('declined') });
// @ts-expect-error A failure cannot become a success.
external({ ...shared, attempt, onFailure: async () => confirmed('ch-1') });
// @ts-expect-error A completion is final.
transactional({ ...shared, run: (_, { complete }) => complete({ workflow: 'w', key: 'k' }, absent()) });
// @ts-expect-error Nor can the ledger take one that is not.
void ledger.complete({ workflow: 'w', key: 'k' }, pending('ch-1', { within: '1h' }));
// @ts-expect-error No transaction is open during an outside call.
external({ ...shared, attempt: (_, { complete }) => complete });
