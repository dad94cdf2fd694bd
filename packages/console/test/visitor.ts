import { startConsole } from '@quittance/console';
import { afterEach, onTestFinished } from 'vitest';

export const DECISION = { by: 'ann', reason: 'looked into it' };

const unescaped = (markup: string) => markup.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(Number(code)));

/** The words that a browser would show. */
const textOf = (markup: string) => unescaped(markup.replace(/<[^>]*>/g, ' ').replace(/\s+/g, ' ')).trim();

function only(found: string[], what: string): string {
  if (found.length !== 1) throw new Error(`The page has ${found.length} of ${what}.`);
  return unescaped(found[0]);
}

/** The hidden fields of the forms that have been shown, by where each goes. */
const hidden = new Map<string, object>();
afterEach(() => hidden.clear());

async function pageOf(response: Response) {
  const html = await response.text();
  const links = [...html.matchAll(/<a [^>]*href="([^"]*)"[^>]*>(.*?)<\/a>/gs)];
  const forms = [...html.matchAll(/<form method="post" action="([^"]*)"[^>]*>.*?<button[^>]*>(.*?)<\/button>/gs)];
  for (const [form, to] of forms) {
    const fields = [...form.matchAll(/<input type="hidden" name="([^"]*)" value="([^"]*)"/g)];
    hidden.set(unescaped(to), Object.fromEntries(fields.map(([, name, value]) => [name, unescaped(value)])));
  }
  const addresses = (all: RegExpExecArray[], name: string) =>
    all.filter(([, , label]) => textOf(label) === name).map(([, address]) => address);
  return {
    status: response.status,
    headers: response.headers,
    html,
    text: textOf(/<main.*<\/main>/s.exec(html)?.[0] ?? ''),
    buttons: forms.map(([, , label]) => textOf(label)),
    link: (name: string) => only(addresses(links, name), `the link "${name}"`),
    form: (button: string) => only(addresses(forms, button), `the button "${button}"`),
  };
}

export const cookieOf = ({ headers }) => headers.getSetCookie()[0]?.split(';')[0];

/** A console on loopback. `ask` sends only the headers it is given. `open` and `submit` act as a signed-in browser. */
export async function visit(ledger, options = {}) {
  const { url, loginUrl, close } = await startConsole({ ledger, by: 'on-call', ...options });
  onTestFinished(close);
  const { origin } = new URL(url);
  const ask = async (path: string, headers = {}, form = undefined) =>
    pageOf(
      await fetch(new URL(path, url), {
        redirect: 'manual',
        headers,
        ...(form && { method: 'POST', body: new URLSearchParams(form) }),
      }),
    );
  const cookie = cookieOf(await ask(loginUrl));
  const open = (path: string) => ask(path, { cookie });
  return {
    url,
    loginUrl,
    origin,
    cookie,
    ask,
    open,
    async submit(path: string, fields = {}) {
      const answer = await ask(path, { cookie, origin }, { ...hidden.get(path), ...DECISION, ...fields });
      return answer.status === 303 ? open(answer.headers.get('location')) : answer;
    },
  };
}
