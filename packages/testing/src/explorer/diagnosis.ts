import type { Evidence } from '@quittance/core';
import type { Advice } from './failure.ts';
import type { Playback } from './playback.ts';

/** Explains a doubled effect by what ran more often than it does without faults. */
export function whyDoubled({ invoked, operations }: Playback, baseline: Playback): Advice[] {
  const stepOf = ({ workflow, deliveries }: Evidence): string => `${workflow} ${deliveries[0]?.messageId}`;
  const twin = operations.find((one, index) => operations.findIndex((it) => stepOf(it) === stepOf(one)) < index);
  if (twin) {
    return [
      {
        cause: `${twin.workflow} took one message for two operations, so its key or tenant is not the same each time.`,
        fix: 'Derive them from the message alone: not from the time, from chance or from the receive count.',
      },
    ];
  }
  const advice = operations.flatMap((operation) => {
    const calls = (list: Playback['invoked'], name: string): number =>
      list.filter((it) => it.workflow === operation.workflow && it.name === name).length;
    const names = new Set(invoked.map(({ name }) => name));
    const repeated = [...names].filter((name) => calls(invoked, name) > calls(baseline.invoked, name));
    return repeated.flatMap((name) => whyRepeated(operation, name));
  });
  return advice.length > 0 ? advice : [LEFT_OVER];
}

function whyRepeated({ workflow, contract: { terms } }: Evidence, name: string): Advice[] {
  const subject = `${name} of ${workflow}`;
  if (terms.kind === 'transactional' || name === 'record' || name === 'onFailure') {
    return [
      {
        cause:
          `${subject} has an effect outside tx, such as a write on another connection or a call to a provider. ` +
          'Only tx is rolled back, so that effect was made again.',
        fix: 'Write through tx, publish with outbox.add, and move a call to a provider into an external() handler.',
      },
    ];
  }
  if (terms.kind === 'reproducible' && name === 'run') {
    return [
      {
        cause: `${subject} may run any number of times, and count sees something that each run adds.`,
        fix: 'If spare outputs are harmless, count what record writes. If they are not, use external().',
      },
    ];
  }
  if (name !== 'attempt') return [];
  const advice: Advice[] = [];
  if (terms.idempotencyWindowMs) {
    advice.push({
      cause: `${workflow} declares idempotencyWindow, so its call was repeated, but the provider did not suppress it.`,
      fix: 'Send the idempotencyKey that attempt is given. If the provider takes no key, remove idempotencyWindow.',
    });
  }
  if (typeof terms.absentAfterMs === 'number') {
    advice.push({
      cause: `lookup of ${workflow} returned absent() for an effect that exists, and absentAfter allowed another call.`,
      fix: 'Have attempt send idempotencyKey, and lookup search by the same key.',
    });
  }
  return advice;
}

/** Explains an effect that is missing although the message was acknowledged. */
export function whyLost({ operations }: Playback): Advice[] {
  const lookedUp = operations.find(({ calls }) => calls.some(({ answer }) => answer?.from === 'lookup'));
  if (lookedUp) {
    return [
      {
        cause: `lookup of ${lookedUp.workflow} returned confirmed() for an effect that does not exist.`,
        fix: 'Return confirmed(id) only for an effect made under this idempotencyKey, and otherwise absent().',
      },
    ];
  }
  const workflow = operations.find(({ fence }) => fence > 1)?.workflow ?? 'the handler';
  return [
    {
      cause:
        `${workflow} left out work on its second attempt, because something that outlived the first said it was ` +
        'done: a flag in memory or in another store, a checkpoint, or attemptNumber.',
      fix: 'Remove that check, since Quittance already stops duplicates, or keep the flag in tx.',
    },
  ];
}

const LEFT_OVER: Advice = {
  cause: 'Something that count sees is made by code that may run again, or was still under way from the last sequence.',
  fix: 'Keep key, schema, lookup and validate free of effects, and await every effect before the handler returns.',
};
