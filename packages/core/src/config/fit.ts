import { invalidOption } from '../options/check.ts';
import { formatDuration } from '../options/duration.ts';
import type { ScopeLabel } from '../ports/broker/scope.ts';
import type { Logger } from '../ports/logger.ts';
import type { ConsumerConfig } from './consumer.ts';

/** Refuses a consumer whose handlers ask for more than its source can give. */
export function checkFit(consumer: ConsumerConfig, scope: ScopeLabel, log: Logger): void {
  const { handlers, name, ackAfter, deadLetter } = consumer;
  const { lease, broker, redeliveryHorizonMs = 0 } = scope;
  const totalMs = (lease.kind === 'message' && lease.totalMs) || Number.POSITIVE_INFINITY;

  if (deadLetter === 'broker' && !scope.canReject) {
    throw invalidOption(
      `deadLetter is 'broker', but ${name} has no dead-letter queue that a consumer can send a message to. ` +
        'Give a publisher for that queue, or leave deadLetter out to use custody.',
    );
  }
  for (const handler of handlers) {
    const { policy } = handler;
    if (handler.kind === 'external' && (handler.provider.windowMs ?? Number.POSITIVE_INFINITY) <= policy.lease.capMs) {
      log.warn(
        { workflow: policy.workflow },
        'no repeat fits in idempotencyWindow, since lease.cap is as long; lower lease.cap',
      );
    }
    if (policy.lease.capMs > totalMs && ackAfter !== 'handoff') {
      throw invalidOption(
        `${policy.workflow}: lease.cap (${formatDuration(policy.lease.capMs)}) is above the ` +
          `${formatDuration(totalMs)} that ${broker} allows from receipt. Lower it, or use ackAfter: 'handoff'.`,
      );
    }
    if (policy.retentionMs < redeliveryHorizonMs) {
      throw invalidOption(
        `${policy.workflow}: retention (${formatDuration(policy.retentionMs)}) is below the ` +
          `${formatDuration(redeliveryHorizonMs)} for which ${name} can deliver a message again. Raise it.`,
      );
    }
  }
}
