import { html } from '../html.ts';
import type { View } from '../visit.ts';

const TITLES: Readonly<Record<number, string>> = {
  401: 'Sign in',
  404: 'Not found',
  500: 'Something went wrong',
  503: 'The ledger did not answer',
};

export function trouble(status: number, reason: string): View {
  const title = TITLES[status] ?? 'Refused';
  const signIn = html`<form method="post" action="/sign-in" class="fields">
    <label>Token <input type="password" name="token" required autofocus></label>
    <button>Sign in</button>
  </form>`;
  const caution =
    status >= 500 &&
    html`<p>If you were changing something, it may or may not have been done. Look before you try again.</p>`;
  return {
    title,
    body: html`<h1>${title}</h1>
      <section class="card"><p role="alert">${reason}</p>${caution}${status === 401 ? signIn : html`<p><a href="/">Back to the overview</a></p>`}</section>`,
  };
}
