import { type Confirmed, confirmed, ifNeverSent, type NotApplied, notApplied, type Pending, pending } from 'quittance';
import Stripe from 'stripe';

type Refused = NotApplied & { readonly retry: false };

/** A client that makes one request for each call, so that its error says what became of the call. */
export function stripeClient(secretKey: string, url = 'https://api.stripe.com'): Stripe {
  const { protocol, hostname, port } = new URL(url);
  return new Stripe(secretKey, {
    ...(port !== '' && { port }),
    host: hostname,
    protocol: protocol === 'http:' ? 'http' : 'https',
    httpClient: Stripe.createFetchHttpClient((to, request) => fetch(to, { ...request, redirect: 'error' })),
    maxNetworkRetries: 0,
    timeout: 30_000,
    telemetry: false,
  });
}

const declined = (): Refused => notApplied('The bank declined it.', { retry: false, data: 'declined' });

/** What a payment or a refund has come to. */
export function resultOf({ id, status }: { id: string; status: string | null }): Confirmed | Pending | Refused {
  if (status === 'succeeded') return confirmed(id);
  const hasFailed = status === 'requires_payment_method' || status === 'canceled' || status === 'failed';
  return hasFailed ? declined() : pending(id, { within: '7d' });
}

/** Answers an error that shows that the call had no effect. Any other is thrown again, and means unknown. */
export function refusalOf(error: unknown): NotApplied {
  const { StripeCardError, StripeRateLimitError, StripeInvalidRequestError } = Stripe.errors;
  if (error instanceof StripeCardError) return declined();
  if (error instanceof StripeInvalidRequestError) return notApplied(error.message, { retry: false });
  if (!(error instanceof StripeRateLimitError)) return ifNeverSent(error);
  return notApplied('Too many requests.', { retryAfter: 1_000 * (Number(error.headers?.['retry-after']) || 5) });
}

/** What became of the call under this key. A list has what was just made, which a search may not. */
export async function madeUnder<Made extends { metadata: Stripe.Metadata | null }>(
  idempotencyKey: string,
  list: AsyncIterable<Made>,
): Promise<Made | undefined> {
  for await (const made of list) if (made.metadata?.idempotencyKey === idempotencyKey) return made;
  return undefined;
}
