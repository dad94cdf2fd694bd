import { abandon, discard, dismiss, pause, redrive, resolve, resume, unblock } from './actions.ts';
import { message } from './pages/message.ts';
import { operation } from './pages/operation.ts';
import { overview } from './pages/overview.ts';
import { search } from './pages/search.ts';
import { waiting } from './pages/waiting.ts';
import type { Action, Page } from './visit.ts';

/** What a GET shows. */
export const PAGES: ReadonlyMap<string, Page> = new Map<string, Page>([
  ['/', overview],
  ['/waiting', waiting],
  ['/operations', search],
  ['/operation', operation],
  ['/message', message],
]);

/** What a POST does. A read-only console refuses them all. */
export const ACTIONS: ReadonlyMap<string, Action> = new Map<string, Action>([
  ['/resolve', { run: resolve }],
  ['/abandon', { run: abandon }],
  ['/dismiss', { run: dismiss }],
  ['/redrive', { run: redrive }],
  ['/discard', { run: discard }],
  ['/unblock', { run: unblock }],
  ['/pause', { run: pause }],
  ['/resume', { run: resume }],
]);
