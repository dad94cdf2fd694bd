import { discard, dismiss, finishRebuild, pause, redrive, resume, unblock } from './actions.ts';
import { startBulk } from './bulk.ts';
import { edit, exportBody, MOST_EDIT_FORM_BYTES, replace } from './corrections.ts';
import { download } from './downloads.ts';
import { activity } from './pages/activity.ts';
import { bulk } from './pages/bulk.ts';
import { failedMessages } from './pages/failed-messages.ts';
import { failures } from './pages/failures.ts';
import { message } from './pages/message.ts';
import { operation } from './pages/operation.ts';
import { overview } from './pages/overview.ts';
import { search } from './pages/search.ts';
import { waiting } from './pages/waiting.ts';
import { abandon, resolve } from './resolve.ts';
import type { Action, Page } from './visit.ts';

/** What a GET shows. */
export const PAGES: ReadonlyMap<string, Page> = new Map<string, Page>([
  ['/', overview],
  ['/waiting', waiting],
  ['/failures', failures],
  ['/failures/messages', failedMessages],
  ['/bulk', bulk],
  ['/list.csv', download],
  ['/operations', search],
  ['/operation', operation],
  ['/message', message],
  ['/export', exportBody],
  ['/activity', activity],
]);

/** What a POST does. A read-only console refuses them all. */
export const ACTIONS: ReadonlyMap<string, Action> = new Map<string, Action>([
  ['/resolve', { run: resolve }],
  ['/abandon', { run: abandon }],
  ['/dismiss', { run: dismiss }],
  ['/redrive', { run: redrive }],
  ['/discard', { run: discard }],
  ['/edit', { run: edit, mostBytes: MOST_EDIT_FORM_BYTES }],
  ['/replace', { run: replace }],
  ['/bulk', { run: startBulk }],
  ['/unblock', { run: unblock }],
  ['/pause', { run: pause }],
  ['/resume', { run: resume }],
  ['/finish-rebuild', { run: finishRebuild }],
]);
