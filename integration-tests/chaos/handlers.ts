import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Absent,
  absent,
  type Confirmed,
  type ConsumerOptions,
  confirmed,
  external,
  PermanentError,
  route,
  transactional,
} from 'quittance';
import { z } from 'zod';
import { capOf, type Release, type SoakSettings, workflows } from './protocol.ts';

const INSERT = 'insert into effects (kind, id, fence) values ($1, $2, $3)';
const schema = z.object({ id: z.string(), type: z.string(), workMs: z.number() });

/** None heeds `signal`, so only the worker's own checks stand between a stale owner and a second effect. */
export function handlerOf(release: Release, { providerUrl, leaseMs }: SoakSettings): ConsumerOptions['handler'] {
  const contract = {
    schema,
    key: ({ id }: z.infer<typeof schema>): string => id,
    lease: { duration: leaseMs, cap: capOf(leaseMs) },
    // No order should run out of attempts, however many faults it meets.
    retry: { attempts: 100, delay: (): number => 250 },
  } as const;

  async function post(...path: string[]): Promise<Confirmed> {
    const response = await fetch([providerUrl, ...path.map(encodeURIComponent)].join('/'), { method: 'POST' });
    return confirmed(await response.text());
  }

  const recordPlainOrder = transactional({
    ...contract,
    workflow: workflows.plain,
    writes: ({ id }, { fence }) => ({ text: INSERT, values: ['order', id, fence] }),
  });

  const recordOrder = transactional({
    ...contract,
    workflow: workflows.order,
    async run({ id, type, workMs }, { tx, fence }): Promise<void> {
      if (type === 'slow') await sleep(1.2 * leaseMs);
      await tx.query(INSERT, ['order', id, fence]);
      if (type === 'void') throw new PermanentError('The order is void.');
      if (type === 'unstocked') {
        const { rows } = await tx.query('select from restocked where id = $1', [id]);
        if (rows.length === 0) throw new PermanentError('There is no stock.');
      }
      await sleep(workMs);
    },
  });

  const chargeCard = external({
    ...contract,
    workflow: workflows.charge,
    idempotencyWindow: '7d',
    lookups: 100,
    attempt: ({ id }, { idempotencyKey }) => post('charges', idempotencyKey, id),
    async lookup(_order, { idempotencyKey }): Promise<Confirmed | Absent> {
      const response = await fetch(`${providerUrl}/charges/${idempotencyKey}`);
      const chargeId = await response.text();
      return response.ok ? confirmed(chargeId) : absent();
    },
    async record({ id }, _charge, { tx, fence }): Promise<void> {
      await tx.query(INSERT, ['payment', id, fence]);
    },
  });

  const { workflow, tenant } = release;
  const announce = external({
    ...contract,
    workflow,
    tenant,
    attempt: ({ id }, { idempotencyKey, delivery }) =>
      post('notices', idempotencyKey, id, delivery.id, `${workflow} ${tenant}`),
  });

  return route({
    by: 'type',
    to: { plain: recordPlainOrder, paid: [recordOrder, chargeCard], announced: [recordOrder, announce] },
    otherwise: recordOrder,
  });
}
