import type { CustodyCause, CustodyEntry, Evidence, OutboxEntry } from '@quittance/core';
import { type Content, href, html } from '../html.ts';
import type { Visit } from '../visit.ts';

interface Decision {
  /** Where the form goes. */
  readonly to: string;
  readonly button: string;
  readonly warning: string;
  readonly fields?: Content;
  readonly destroys?: boolean;
}

/** A folded form that asks who and why. A read-only console shows none. */
export function decision({ readOnly, by }: Visit, { to, button, warning, fields, destroys }: Decision): Content {
  return (
    !readOnly &&
    html`<details class="decision">
      <summary>${button}…</summary>
      <form method="post" action="${to}" class="fields" aria-label="${button}">
        <p>${warning}</p>
        ${fields}
        <label>Reason <input name="reason" required maxlength="1000" autocomplete="off"></label>
        <label>Your name <input name="by" required maxlength="1000" value="${by}"></label>
        <button class="${destroys === true && 'danger'}">${button}</button>
      </form>
    </details>`
  );
}

export function resolveForm(visit: Visit, { workflow, key, tenant, calls }: Evidence): Content {
  return decision(visit, {
    to: href('/resolve', { workflow, key, tenant, asOf: calls.at(-1)?.at.toISOString() }),
    button: 'Resolve',
    warning: 'Ask the provider first. A wrong answer here loses the effect or repeats it.',
    fields: html`<fieldset>
      <legend>What became of the call?</legend>
      <label><input type="radio" name="outcome" value="happened" required> It happened. Record it, and do not call again</label>
      <label><input type="radio" name="outcome" value="not-happened"> It did not happen, and never will. Call again</label>
      <label><input type="radio" name="outcome" value="abandoned"> Give it up, with its outcome unknown</label>
    </fieldset>
    <label>The provider's id, if it happened <input name="effectId" autocomplete="off"></label>`,
  });
}

const REDRIVES: Partial<Record<CustodyCause, Pick<Decision, 'button' | 'warning'>>> = {
  conflict: {
    button: 'Run separately',
    warning: 'It runs as an operation of its own, beside the first. Both will have their effect.',
  },
  'retention-gap': {
    button: 'Redrive',
    warning: 'If it ran before its evidence was pruned, its effect will happen twice.',
  },
  indeterminate: {
    button: 'Reconcile again',
    warning:
      'Workers ask the provider again. They make the call only if its window or a proven absence makes that safe.',
  },
};

/** What can be done with a message that waits for a person. */
export function letterForms(visit: Visit, { custodyId: id, cause, dueAt }: CustodyEntry): Content {
  if (dueAt) return false;
  const redrive = REDRIVES[cause] ?? {
    button: 'Redrive',
    warning: 'It goes back to its consumer, with a fresh set of attempts.',
  };
  const discard = {
    to: href('/discard', { id }),
    button: 'Discard',
    warning: 'The message is deleted for good.',
    destroys: true,
  };
  return [
    decision(visit, { to: href('/redrive', { id }), ...redrive }),
    cause !== 'indeterminate' && cause !== 'unrecorded' && decision(visit, discard),
  ];
}

export function entryForms(visit: Visit, { id }: OutboxEntry): Content {
  return [
    decision(visit, { to: href('/unblock', { id }), button: 'Send again', warning: 'The relay tries it once more.' }),
    decision(visit, {
      to: href('/unblock', { id, action: 'discard' }),
      button: 'Discard',
      warning: 'It is never published, and its ordering key moves on.',
      destroys: true,
    }),
  ];
}
