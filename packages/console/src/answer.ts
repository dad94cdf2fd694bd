import type { IncomingMessage, OutgoingHttpHeaders } from 'node:http';
import { coverageOf, missingNotice } from '@quittance/core';
import { changed, parsed } from './address.ts';
import { formOf } from './form.ts';
import type { Guard } from './guard.ts';
import { html } from './html.ts';
import { nameCookie, nameIn } from './name.ts';
import { bannerOf } from './pages/banner.ts';
import { layout } from './pages/layout.ts';
import { signIn, trouble, unsent } from './pages/trouble.ts';
import { Refusal, type RefusedForm, refusalOf } from './refusal.ts';
import { ACTIONS, PAGES } from './routes.ts';
import { STYLE } from './style.ts';
import type { Action, Download, View, Visit } from './visit.ts';

const MOST_FORM_BYTES = 64 * 1024;

export type Site = Omit<Visit, 'address' | 'asked' | 'refused' | 'seen' | 'whole' | 'missing'>;

export interface Answer {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  readonly content?: Download['content'];
}

/** Never rejects. */
export async function answer(request: IncomingMessage, guard: Guard, site: Site): Promise<Answer> {
  const covered = { whole: site.ledger, ...coverageOf(site.ledger, site.otherShards) };
  const visit = visitOf({ ...site, ...covered, by: nameIn(request) ?? site.by }, request.url ?? '/');
  const { pathname: path } = parsed(visit.address);
  const posted = request.method === 'POST';
  let next = posted ? request.headers.referer : visit.address;
  try {
    guard.checkSource(request);
    if (path === '/style.css')
      return { status: 200, headers: { 'content-type': 'text/css; charset=utf-8' }, content: STYLE };
    let token = visit.asked('token');
    if (posted && path === '/sign-in') {
      const { typed: form } = await formOf(request, MOST_FORM_BYTES);
      [token, next] = [form.get('token')?.trim() ?? '', form.get('next') ?? '/'];
    }
    if (token !== undefined)
      return { status: 303, headers: { location: ownPage(next) ?? '/', 'set-cookie': guard.signIn(token) } };
    guard.checkSignedIn(request);

    const action = posted ? ACTIONS.get(path) : undefined;
    if (action) return await act(request, visit, action);
    if (posted) throw new Refusal(404, 'There is no such form.');
    return await show(visit);
  } catch (error) {
    const refusal = refusalOf(error);
    const view = refusal.status === 401 ? signIn(refusal, ownPage(next) ?? '/') : trouble(refusal, !posted);
    return shown(refusal.status, view, visit);
  }
}

function visitOf(site: Site & Pick<Visit, 'whole' | 'missing'>, address: string, refused?: RefusedForm): Visit {
  const { searchParams } = parsed(address);
  const plain = changed(address, { decision: undefined, again: undefined });
  return { ...site, address: plain, refused, asked: (name) => searchParams.get(name) || undefined };
}

/** Whatever a request says, it leads only to one of the console's own pages. */
function ownPage(address: string | null | undefined): string | undefined {
  return address && PAGES.has(parsed(address).pathname) ? changed(address, { token: undefined }) : undefined;
}

async function show(visit: Visit): Promise<Answer> {
  const page = PAGES.get(parsed(visit.address).pathname);
  if (!page) throw new Refusal(404, 'There is no such page.');
  const [latest] = await visit.ledger.actions({ limit: 1 });
  visit.recent.keepUnless(latest?.id);
  const banner = await bannerOf(visit);
  const result = await page({ ...visit, seen: latest?.at.getTime() ?? 0 });
  const missing = visit.missing();
  // An answer that lacks a shard must not be shown again without this notice.
  if (missing.length > 0) visit.recent.forget();
  const partial = missing.length > 0 && html`<p class="notice warn" role="alert">${missingNotice(missing)}</p>`;
  const view = 'body' in result ? { ...result, body: [partial, banner, result.body] } : result;
  return shown(visit.refused?.refusal.status ?? 200, view, visit);
}

async function act(
  request: IncomingMessage,
  visit: Visit,
  { run, mostBytes = MOST_FORM_BYTES }: Action,
): Promise<Answer> {
  if (visit.readOnly) throw new Refusal(403, 'This console is read-only.');
  const { typed, files } = await formOf(request, mostBytes);
  const seen = /^\d+$/.test(typed.get('seen') ?? '') ? Number(typed.get('seen')) : undefined;
  const outcome = await run({ ...visit, seen }, typed, files).catch(refusalOf);
  visit.recent.forget();
  if (outcome instanceof Refusal) return showRefused(visit, { to: visit.address, typed, refusal: outcome });
  return { status: 303, headers: { location: outcome, 'set-cookie': nameCookie(typed.get('by')) } };
}

/** The page that the form was on. Where that cannot be shown, what was typed is still kept. */
async function showRefused(visit: Visit, refused: RefusedForm): Promise<Answer> {
  const { status } = refused.refusal;
  const alone = shown(status, unsent(refused), visit);
  const back = ownPage(refused.typed.get('back'));
  return back === undefined || status >= 500 ? alone : show(visitOf(visit, back, refused)).catch(() => alone);
}

function shown(status: number, result: View | Download, visit: Visit): Answer {
  if (!('filename' in result)) return { status, content: layout(result, visit).text };
  const disposition = `attachment; filename="${result.filename.replace(/[^\w.-]/g, '_')}"`;
  return {
    status,
    headers: { 'content-type': result.type, 'content-disposition': disposition },
    content: result.content,
  };
}
