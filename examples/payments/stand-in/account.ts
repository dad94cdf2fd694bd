/** A payment or a refund, with the fields that the example reads. */
export interface Made {
  readonly id: string;
  readonly object: 'payment_intent' | 'refund';
  /** The customer of a payment, or the payment of a refund. */
  readonly parent: string | null;
  readonly metadata: Readonly<Record<string, string>>;
  status: string;
}

/** What befalls a request to create something. */
export type Fate =
  'succeed' | 'decline' | 'process' | 'rate-limit' | 'fail-before-charging' | 'fail-after-charging' | 'lose-reply';

export interface Reply {
  readonly status: number;
  readonly body: object;
  readonly headers?: Readonly<Record<string, string>>;
}

const STATUS_AFTER: Partial<Record<Fate, string>> = { decline: 'requires_payment_method', process: 'processing' };

const error = (status: number, type: string, message: string): Reply => ({
  status,
  body: { error: { type, message } },
});
const SERVER_ERROR = error(500, 'api_error', 'Something went wrong on the server.');

/**
 * One account, under the idempotency that Stripe documents for its API v1: the first status and body for a key are
 * replayed, errors included; other parameters under that key are refused; a rate limit comes first, and is not stored.
 */
export class Account {
  readonly made: Made[] = [];
  readonly #stored = new Map<string, { readonly request: string; readonly reply: Reply }>();
  readonly #script: Fate[];

  /** `script` is for the next requests that are not replayed. Later ones succeed. */
  constructor(script: readonly Fate[] = []) {
    this.#script = [...script];
  }

  /** How many have moved money. */
  count(object: Made['object']): number {
    return this.made.filter((made) => made.object === object && made.status === 'succeeded').length;
  }

  list(object: Made['object'], parent: string | null): Reply {
    const data = this.made.filter((made) => made.object === object && made.parent === parent);
    return { status: 200, body: structuredClone({ object: 'list', has_more: false, data }) };
  }

  /** It has no reply where that is to be lost. */
  create(object: Made['object'], key: string, form: URLSearchParams): { reply?: Reply; made?: Made } {
    const request = `${object} ${form}`;
    const stored = this.#stored.get(key);
    if (stored?.request === request) return { reply: { ...stored.reply, headers: { 'idempotent-replayed': 'true' } } };
    if (stored) return { reply: error(400, 'idempotency_error', 'This key was used with other parameters.') };

    const fate = this.#script.shift() ?? 'succeed';
    if (fate === 'rate-limit')
      return { reply: { ...error(429, 'rate_limit_error', 'Too many requests.'), headers: { 'retry-after': '20' } } };
    const made = fate === 'fail-before-charging' ? undefined : this.#make(object, form, fate);
    const reply = replyTo(fate, made);
    this.#stored.set(key, { request, reply });
    return fate === 'lose-reply' ? { made } : { made, reply };
  }

  #make(object: Made['object'], form: URLSearchParams, fate: Fate): Made {
    const metadata = [...form].flatMap(([name, value]) =>
      name.startsWith('metadata[') ? [[name.slice(9, -1), value]] : [],
    );
    const made = {
      id: `${object === 'refund' ? 're' : 'pi'}_${this.made.length + 1}`,
      object,
      parent: form.get('customer') ?? form.get('payment_intent'),
      metadata: Object.fromEntries(metadata),
      status: STATUS_AFTER[fate] ?? 'succeeded',
    };
    this.made.push(made);
    return made;
  }
}

function replyTo(fate: Fate, made: Made | undefined): Reply {
  if (!made || fate === 'fail-after-charging') return SERVER_ERROR;
  return fate === 'decline' ? error(402, 'card_error', 'Your card was declined.') : { status: 200, body: { ...made } };
}
