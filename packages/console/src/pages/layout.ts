import { NOTICES } from '../actions.ts';
import { type Html, html } from '../html.ts';
import type { View } from '../visit.ts';

const SECTIONS = { '/': 'Overview', '/waiting': 'Needs a person', '/operations': 'Operations' };

interface Frame {
  readonly path?: string;
  readonly readOnly?: boolean | undefined;
  readonly done?: string | undefined;
}

export function layout({ title, body, refreshSeconds }: View, { path, readOnly, done = '' }: Frame): Html {
  const notice = NOTICES.get(done);
  const links = Object.entries(SECTIONS).map(
    ([to, name]) => html`<a href="${to}" ${to === path && html`aria-current="page"`}>${name}</a>`,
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
    <form role="search" action="/operations">
      <input type="search" name="key" aria-label="Find an operation by its key" placeholder="Find by key" required>
    </form>
  </header>
  <main id="main" tabindex="-1">
    ${notice !== undefined && html`<p class="notice" role="status">${notice}</p>`}
    ${body}
  </main>
  <footer>Times are UTC, by the ledger's clock.</footer>
</body>
</html>`;
}
