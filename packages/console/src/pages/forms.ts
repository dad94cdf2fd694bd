import {
  type CustodyCause,
  type CustodyEntry,
  type Evidence,
  type Incident,
  type OutboxEntry,
  openCall,
} from '@quittance/core';
import { type Content, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';
import { choice, type Decision, decision, textField } from './decision.ts';

/** What can be decided about an operation's outside call. */
export function callForm(visit: Visit, evidence: Evidence): Content {
  const { workflow, key, tenant, state, lease } = evidence;
  const call = openCall(evidence);
  if (state === 'effect-indeterminate' || call === 'pending') return resolveForm(visit, evidence);
  return (
    call === 'unrecorded' &&
    (lease.owner === undefined || lease.expiresAt < new Date()) &&
    decision(visit, {
      to: href('/abandon', { workflow, key, tenant }),
      button: 'Abandon',
      warning: 'The outside effect stays, and its local record is never written. The operation fails for good.',
      destroys: true,
    })
  );
}

const OUTCOMES = {
  happened: 'It happened. Record it, and do not call again',
  'not-happened': 'It did not happen, and never will. Call again',
  'new-key': 'The same, under a new key, since the provider replays its error',
  abandoned: 'Give it up, with its outcome unknown',
};

function resolveForm(visit: Visit, { workflow, key, tenant, calls }: Evidence): Content {
  return decision(visit, {
    to: href('/resolve', { workflow, key, tenant, asOf: calls.at(-1)?.at.toISOString() }),
    button: 'Resolve',
    warning: 'Ask the provider first. A wrong answer here loses the effect or repeats it.',
    fields: (form) => html`<fieldset>
      <legend>What became of the call?</legend>
      ${Object.entries(OUTCOMES).map(([value, label]) => choice(form, 'radio', { name: 'outcome', value, label, required: true }))}
    </fieldset>
    ${textField(form, { name: 'effectId', label: "The provider's id, if it happened" })}
    ${
      (form.refusal?.field === 'shared' || form.typed.has('shared')) &&
      choice(form, 'checkbox', {
        name: 'shared',
        value: form.typed.get('effectId')?.trim() ?? '',
        label: 'I have checked with the provider: this one effect belongs to both',
      })
    }`,
  });
}

const REDRIVES: Partial<Record<CustodyCause, Pick<Decision, 'button' | 'warning'>>> = {
  conflict: {
    button: 'Run separately',
    warning: 'It runs as an operation of its own, beside the first. Both will have their effect.',
  },
  'retention-gap': {
    button: 'Redrive',
    warning: 'If it has run before, its effect will happen twice.',
  },
  indeterminate: {
    button: 'Reconcile again',
    warning:
      'Workers ask the provider again. They make the call only if its window or a proven absence makes that safe.',
  },
};

const REDRIVE = { button: 'Redrive', warning: 'It goes back to its consumer, with a fresh set of attempts.' };

const RUN_NOW = {
  button: 'Run now',
  warning:
    'Its wait ends. It still follows earlier messages of its ordering key, and an unknown outcome is only reconciled.',
};

/** What can be done with a message in custody. */
export function messageForms(visit: Visit, { custodyId: id, cause, dueAt, hasOpenEffect }: CustodyEntry): Content {
  const seen = { id, cause, due: dueAt && 'yes' };
  // What committed without its publication cannot run again.
  const redrive = dueAt ? dueAt > new Date() && RUN_NOW : cause !== 'unpublished' && (REDRIVES[cause] ?? REDRIVE);
  return [
    redrive && decision(visit, { to: href('/redrive', seen), ...redrive }),
    cause === 'retention-gap' &&
      !dueAt &&
      decision(visit, {
        to: href('/redrive', { ...seen, alreadyDone: 'yes' }),
        button: 'Done already',
        warning: 'The step that its reason names is recorded as done, and is not run. The rest of its list goes on.',
      }),
    !hasOpenEffect &&
      decision(visit, {
        to: href('/discard', seen),
        button: 'Discard',
        warning: `The message is deleted for good${dueAt ? ', though a worker would have tried it' : ''}.`,
        destroys: true,
      }),
  ];
}

const DISMISSALS: Readonly<Record<Incident['cause'], string>> = {
  'lost-commits':
    'It leaves this list. Messages from before its end, or with no time, are still suspected of having called their providers.',
  contradiction: 'It leaves this list, and stays in the evidence. No effect is undone.',
  'late-write': 'It leaves this list, and stays in the evidence. The write is not made.',
  'no-message': 'The operation fails for good. If its message does come, it is a dead letter.',
};

export function incidentForms(visit: Visit, { id, cause }: Incident): Content {
  return [
    decision(visit, {
      to: href('/dismiss', { id }),
      button: 'Dismiss',
      warning: DISMISSALS[cause],
      destroys: cause === 'no-message',
    }),
    cause === 'lost-commits' &&
      decision(visit, {
        to: href('/dismiss', { id, nothingLost: 'yes' }),
        button: 'Nothing was lost',
        warning: 'Messages of that span are no longer suspected. If commits were lost, outside calls will be repeated.',
        destroys: true,
      }),
  ];
}

export function entryForms(visit: Visit, { id }: OutboxEntry): Content {
  return [
    decision(visit, { to: href('/unblock', { id }), button: 'Send again', warning: 'The relay tries it once more.' }),
    decision(visit, {
      to: href('/unblock', { id, action: 'discard' }),
      button: 'Discard',
      warning: 'It is not sent again, and its ordering key moves on.',
      destroys: true,
    }),
  ];
}
