import type { ConsumerConfig } from '../config/consumer.ts';
import type { ExternalHandler } from '../handler/external.ts';
import type { Handler } from '../handler/handler.ts';
import { formatDuration } from '../options/duration.ts';
import type { WeakLink } from '../ports/weak-link.ts';
import type { Link } from './link.ts';

/** The worker that runs a handler, and the provider that it calls, if any. */
export function handlerLinks(handler: Handler): Link[] {
  const { workflow: name, retry, lease, retentionMs } = handler.policy;
  const duty =
    `Makes up to ${retry.attempts} attempts of at most ${formatDuration(lease.capMs)} each. ` +
    `The evidence is kept for ${formatDuration(retentionMs)}.`;
  const worker: Link = { holder: 'worker', name, duty, weakLinks: [], unknown: [] };
  if (handler.kind !== 'external') return [worker];
  return [
    worker,
    { holder: 'provider', name, duty: providerDuty(handler), weakLinks: [...judge(handler)], unknown: [] },
  ];
}

export function personLink({ name, handlers, deadLetter }: ConsumerConfig): Link {
  const owners = [...new Set(handlers.flatMap(({ policy }) => policy.contract.owner ?? []))];
  const letters = {
    custody: 'in custody',
    broker: "in the broker's own queue",
    other: 'where the publisher sends them',
  };
  const duty =
    `Decides unknown outcomes, and dead letters, which wait ${letters[typeof deadLetter === 'string' ? deadLetter : 'other']}. ` +
    (owners.length > 0 ? `That is ${owners.join(' or ')}.` : 'No owner is named.');
  return { holder: 'person', name, duty, weakLinks: [], unknown: [] };
}

function providerDuty({ provider: { windowMs }, lookup }: ExternalHandler): string {
  const repeats =
    windowMs === undefined ? 'suppresses no repeat' : `suppresses a repeat for ${formatDuration(windowMs)}`;
  return `As the handler declares it, ${repeats}, and ${lookup ? 'can' : 'cannot'} be asked about a call.`;
}

function* judge({ provider: { windowMs }, lookup, policy }: ExternalHandler): Generator<WeakLink> {
  if (windowMs !== undefined && windowMs < policy.longestRunMs) {
    yield {
      code: 'window-shorter-than-retries',
      problem: `The attempts can take ${formatDuration(policy.longestRunMs)}, and idempotencyWindow is ${formatDuration(windowMs)}. A call that would end outside it is not repeated, and may wait for a person.`,
      fix: 'Lower lease.cap, retry.attempts or retry.delay.',
    };
  }
  if (windowMs === undefined && !lookup && !policy.contract.owner) {
    yield {
      code: 'nobody-reconciles',
      problem: 'Every lost reply will wait for a person, and none is named.',
      fix: 'Give the handler a lookup or an idempotencyWindow if the provider allows, or else an owner.',
    };
  }
}
