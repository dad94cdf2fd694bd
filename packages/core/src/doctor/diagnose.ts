import type { ConsumerConfig } from '../config/consumer.ts';
import { withKnownNames } from '../config/known-names.ts';
import { unservedWork, unusedImports } from '../config/open-work.ts';
import type { WorkerConfig } from '../config/worker.ts';
import type { LedgerStore } from '../ports/ledger/store.ts';
import { reasonOf } from '../privacy/reason.ts';
import { brokerLink } from './broker-link.ts';
import { handlerLinks, personLink } from './handler-links.ts';
import type { Link } from './link.ts';

/** Who answers for a worker's messages, and where that could fail. */
export interface Diagnosis {
  /** Whether no weak link was found. What is unknown does not count against it. */
  readonly sound: boolean;
  /** For each consumer: its broker, its handlers and a person. Last, the ledger that they all rest on. */
  readonly chain: readonly Link[];
}

/** Only reads, and never rejects. */
export async function diagnose({ consumers, ledger, migrate }: WorkerConfig): Promise<Diagnosis> {
  const chains = consumers.map(async (consumer) => [
    await brokerLink(consumer),
    ...consumer.handlers.flatMap(handlerLinks),
    personLink(consumer),
  ]);
  const chain = (await Promise.all([...chains, ledgerLink(ledger['~store'], migrate, consumers)])).flat();
  return { sound: chain.every(({ weakLinks }) => weakLinks.length === 0), chain };
}

async function ledgerLink(store: LedgerStore, migrates: boolean, consumers: readonly ConsumerConfig[]): Promise<Link> {
  const link = { holder: 'ledger', name: undefined, duty: 'Keeps the evidence and custody.', unknown: [] } as const;
  try {
    const { durability, weakLinks, unknown } = await store.operating.facts();
    const lasting = weakLinks.filter(({ code }) => !(migrates && code === 'schema-too-old'));
    if (!weakLinks.some(({ code }) => code.startsWith('schema-'))) {
      lasting.push(...(await unservedWork(await withKnownNames(consumers, store.operating), store.operating)));
      lasting.push(...(await unusedImports(consumers, store.operating)));
    }
    return { ...link, duty: `${link.duty} ${durability}.`, weakLinks: lasting, unknown };
  } catch (error) {
    const problem = reasonOf(error);
    return { ...link, weakLinks: [{ code: 'ledger-unusable', problem, fix: 'Mend that, and run the doctor again.' }] };
  }
}
