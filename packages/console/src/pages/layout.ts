import { parsed } from '../address.ts';
import { type Html, html } from '../html.ts';
import type { View, Visit } from '../visit.ts';
import { REFUSAL_ID, refusalNotice } from './decision.ts';

const SECTIONS = {
  '/': 'Overview',
  '/waiting': 'Needs a person',
  '/failures': 'Failures',
  '/operations': 'Operations',
  '/activity': 'Activity',
};

/** The section that each other page belongs to. */
const WITHIN: Readonly<Record<string, keyof typeof SECTIONS>> = {
  '/failures/messages': '/failures',
  '/bulk': '/failures',
  '/operation': '/operations',
};

const SEARCH = html`<form role="search" action="/operations">
  <input type="search" name="key" aria-label="Find an operation by its key or an id" placeholder="Find by key or id" required>
</form>`;

export function layout({ title, body, refreshSeconds }: View, { address, readOnly, refused }: Visit): Html {
  const { pathname: path } = parsed(address);
  const content = html`${body}`;
  // The page may no longer have the form that was refused.
  const unplaced =
    refused &&
    !content.text.includes(`id="${REFUSAL_ID}"`) &&
    refusalNotice(refused.refusal, refused.typed.get('reason'));
  const links = Object.entries(SECTIONS).map(
    ([to, name]) =>
      html`<a href="${to}" ${to === (WITHIN[path] ?? path) && html`aria-current="${to === path ? 'page' : 'true'}"`}>${name}</a>`,
  );
  return html`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  ${refreshSeconds !== undefined && html`<meta http-equiv="refresh" content="${refreshSeconds}">`}
  <title>${title} · Quittance</title>
  <link rel="icon" href="data:,">
  <link rel="stylesheet" href="/style.css">
</head>
<body>
  <a class="skip" href="#main">Skip to the content</a>
  <header>
    <strong>Quittance</strong>
    <nav aria-label="Sections">${links}</nav>
    ${readOnly && html`<span class="badge">read-only</span>`}
    ${refreshSeconds === undefined ? SEARCH : html`<a class="button find" href="/operations">Find…</a>`}
  </header>
  <main id="main" tabindex="-1">
    ${unplaced}${content}
  </main>
  <footer>Times are UTC, by the ledger's clock.</footer>
</body>
</html>`;
}
