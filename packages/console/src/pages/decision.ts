import { hash } from 'node:crypto';
import { changed } from '../address.ts';
import { type Content, type Html, html } from '../html.ts';
import type { Refusal } from '../refusal.ts';
import type { Visit } from '../visit.ts';

/** What a form holds: nothing at first, and what was typed once it has been refused. */
export interface FormState {
  readonly typed: URLSearchParams;
  readonly refusal?: Refusal | undefined;
}

export interface Decision {
  /** Where the form goes. No two forms of a page go to one address. */
  readonly to: string;
  readonly button: string;
  readonly warning: Content;
  readonly fields?: (form: FormState) => Content;
  readonly destroys?: boolean;
  readonly hasFile?: boolean;
}

/** Marks the place where a page shows why its form was refused. */
export const REFUSAL_ID = 'refusal';

/** A folded form that asks who and why. On a page that keeps refreshing, it is a link to one that stands still. */
export function decision(visit: Visit, what: Decision): Content {
  if (visit.readOnly) return false;
  const id = `form-${hash('sha256', what.to).slice(0, 10)}`;
  if (visit.asked('live'))
    return html`<a class="button" href="${changed(visit.address, { live: undefined, open: id })}#${id}">${what.button}…</a>`;
  const isOpen = visit.refused ? stateOf(visit, what.to).refusal !== undefined : visit.asked('open') === id;
  return html`<details class="decision" id="${id}" ${isOpen && 'open'}>
    <summary class="${what.destroys === true && 'danger'}">${what.button}…</summary>${decisionForm(visit, what)}
  </details>`;
}

/** The same form, unfolded. */
export function decisionForm(visit: Visit, { to, button, warning, fields, destroys, hasFile }: Decision): Content {
  if (visit.readOnly) return false;
  const form = stateOf(visit, to);
  return html`<form method="post" action="${to}" class="fields" aria-label="${button}" ${hasFile === true && html`enctype="multipart/form-data"`}>
    <input type="hidden" name="back" value="${changed(visit.address, { open: undefined })}">
    <input type="hidden" name="seen" value="${visit.seen}">
    ${form.refusal ? refusalNotice(form.refusal) : html`<p>${warning}</p>`}
    ${fields?.(form)}
    ${textField(form, { name: 'reason', label: 'Reason', required: true })}
    ${textField(form, { name: 'by', label: 'Your name', required: true, initial: visit.by })}
    <button class="${destroys === true && 'danger'}">${button}</button>
  </form>`;
}

function stateOf({ refused }: Visit, to: string): FormState {
  return refused?.to === changed(to) ? refused : { typed: new URLSearchParams() };
}

/** It takes the focus, unless a field is at fault. Give it the reason that was typed where no form keeps that. */
export function refusalNotice({ message, field }: Refusal, reason?: string | null): Html {
  return html`<p class="notice bad" id="${REFUSAL_ID}" role="alert" tabindex="-1" ${field === undefined && 'autofocus'}>${message}
    ${reason ? html`<small>Your reason was: <bdi>${reason}</bdi></small>` : false}</p>`;
}

interface Field {
  readonly name: string;
  readonly label: Content;
  readonly required?: boolean;
}

/** The attributes of a field that a refusal names. */
export function faultOf({ refusal }: FormState, name: string): Content {
  return refusal?.field === name && html`aria-invalid="true" aria-describedby="${REFUSAL_ID}" autofocus`;
}

export function textField(
  form: FormState,
  { name, label, required, initial }: Field & { readonly initial?: string | undefined },
): Html {
  return html`<label>${label} <input name="${name}" value="${form.typed.get(name) ?? initial}" maxlength="1000" autocomplete="off"
    ${required === true && 'required'} ${faultOf(form, name)}></label>`;
}

export function choice(
  form: FormState,
  type: 'radio' | 'checkbox',
  { name, value, label, required }: Field & { readonly value: string },
): Html {
  return html`<label class="choice"><input type="${type}" name="${name}" value="${value}" ${required === true && 'required'}
    ${form.typed.getAll(name).includes(value) && 'checked'} ${faultOf(form, name)}> <span>${label}</span></label>`;
}
