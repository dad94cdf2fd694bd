import type { OperatingStore } from '../ports/ledger/operating.ts';
import type { Served } from '../ports/ledger/overview.ts';
import type { WeakLink } from '../ports/weak-link.ts';
import { quoted } from '../privacy/printable.ts';
import type { ConsumerConfig } from './consumer.ts';

/** The operations that a consumer's code can take up. */
export function servedBy({ handlers, testHandlers }: ConsumerConfig): Served[] {
  return [...handlers, ...testHandlers].map(({ kind, policy }) => ({
    workflow: policy.workflow,
    tenant: policy.fixedTenant ?? true,
    versions: [...policy.fingerprint.picks.keys()],
    external: kind === 'external',
  }));
}

/** Imported keys that no handler will meet, as after a misspelt name. Their messages would run again. */
export async function unusedImports(consumers: readonly ConsumerConfig[], store: OperatingStore): Promise<WeakLink[]> {
  const served = consumers.flatMap(servedBy);
  const unused = (await store.unusedImports()).filter(
    ({ workflow, hasTenants }) =>
      !served.some((each) => each.workflow === workflow && (each.tenant !== '') === hasTenants),
  );
  return unused.map(({ workflow, hasTenants }) => ({
    code: 'unused-import',
    problem: `Keys were imported for ${quoted(workflow)} with ${hasTenants ? 'a' : 'no'} tenant, and no worker has had such a handler.`,
    fix: "If they are meant for this worker, import them again under its handler's workflow and tenant.",
  }));
}

/** The open work that these consumers' code cannot serve, with what to do about it. */
export async function unservedWork(consumers: readonly ConsumerConfig[], store: OperatingStore): Promise<WeakLink[]> {
  const work = await store.unserved(consumers.map((consumer) => ({ name: consumer.name, serves: servedBy(consumer) })));
  return work.map(({ consumer, workflow, count, atLeast }) => {
    const open = `Open work of ${quoted(consumer)}${workflow === undefined ? '' : ` in ${quoted(workflow)}`}: ${atLeast ? 'at least ' : ''}${count}.`;
    return consumers.some(({ name }) => name === consumer)
      ? {
          code: 'unserved-work',
          problem: `${open} This code has no handler with its workflow, tenant, kind and fingerprint version.`,
          fix: 'Give it its new name with `quittance move`, or deploy code that serves it.',
        }
      : {
          code: 'unserved-work',
          problem: `${open} No live worker has a consumer of that name.`,
          fix: 'If the consumer was renamed, give its messages to the new one with `quittance move --consumer`.',
        };
  });
}
