import { type Content, html, verbatim } from '../html.ts';
import type { Refusal, RefusedForm } from '../refusal.ts';
import type { View } from '../visit.ts';
import { facts } from './parts.ts';

const TITLES: Readonly<Record<number, string>> = {
  404: 'Not found',
  500: 'Something went wrong',
  503: 'The ledger did not answer',
};

const RETRY_SECONDS = 5;
const HOME = html`<p><a href="/">Back to the overview</a></p>`;

function page({ status, message }: Refusal, rest: Content, title = TITLES[status] ?? 'Refused'): View {
  return {
    title,
    body: html`<h1>${title}</h1><section class="card narrow"><p role="alert">${message}</p>${rest}</section>`,
  };
}

export function signIn(refusal: Refusal, next: string): View {
  const form = html`<form method="post" action="/sign-in" class="fields">
    <input type="hidden" name="next" value="${next}">
    <label>Token <input type="password" name="token" required autofocus></label>
    <button>Sign in</button>
  </form>`;
  return page(refusal, form, 'Sign in');
}

/** A request that only reads is made again until the ledger answers. */
export function trouble(refusal: Refusal, onlyReads: boolean): View {
  if (!onlyReads || refusal.status !== 503) return page(refusal, HOME);
  return {
    ...page(refusal, html`<p>This page tries again every ${RETRY_SECONDS} seconds.</p>`),
    refreshSeconds: RETRY_SECONDS,
  };
}

/** A refused form whose own page cannot be shown. */
export function unsent({ to, typed, refusal }: RefusedForm): View {
  const kept = facts({ 'Your reason': typed.get('reason') || undefined });
  if (refusal.status < 500) return page(refusal, [kept, HOME]);
  const fields = [...typed].map(
    ([name, value]) => html`<input type="hidden" name="${name}" value="${verbatim(value)}">`,
  );
  return page(
    refusal,
    html`<p>It may or may not have been done. If you send it again and it was, you are told so.</p>${kept}
      <form method="post" action="${to}">${fields}<button>Send it again</button></form>`,
  );
}
