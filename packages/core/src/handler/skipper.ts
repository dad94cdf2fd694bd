import { hash } from 'node:crypto';
import type { Handler } from './handler.ts';
import { skipped } from './skipped.ts';
import { transactional } from './transactional.ts';

/**
 * Nothing is acknowledged without evidence, so a message that is passed over is an operation too. It is retained for as
 * long as those of the `others`.
 */
export function skipper(workflow: string, reason: string, others: readonly Handler[]): Handler {
  const handler = transactional({
    workflow,
    // Those with no id share a day's operation. One key for ever would be pruned, and then meet its own tombstone.
    key: (_, { id }) =>
      id.length > 500 ? hash('sha256', id) : id.trim() || `no id, ${new Date().toISOString().slice(0, 10)}`,
    fingerprint: { pick: () => null },
    retention: Math.max(86_400_000, ...others.map(({ policy }) => policy.retentionMs)),
    writes: () => skipped(reason),
  });
  return { ...handler, policy: { ...handler.policy, ignoresBody: true } };
}
