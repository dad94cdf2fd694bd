import type { IncomingMessage, ServerResponse } from 'node:http';
import { type BrokerFacts, hasCode, type ScopeLabel, type Source, systemRuntime, withDeadline } from '@quittance/core';
import { Exchange } from './exchange.ts';
import { type HttpSourceOptions, resolveOptions, type Settings } from './options.ts';
import { messageOf, type ReadBody } from './request.ts';
import { RequestQueue } from './request-queue.ts';
import { Rejection, respond } from './response.ts';
import { HttpSubscription } from './subscription.ts';

/** A source that opens no port. Mount its `handle` on a route of your own server. */
export interface HttpSource extends Source {
  /**
   * Answers one request, as Node, Express or Fastify gives it: with 200 only once its effect is durable or the ledger
   * holds it. Resolves once it is answered, and never rejects. A Nest controller can call it too, given
   * `rawBody: true`, `@Req()` and `@Res()`, but Nest's parser then runs first, and refuses a body that is large,
   * malformed or of a type that it does not know.
   */
  readonly handle: (
    request: IncomingMessage | { readonly raw: IncomingMessage },
    response: ServerResponse | { readonly raw: ServerResponse; hijack(): unknown },
  ) => Promise<void>;
}

/** Webhooks, or the pushes of a Pub/Sub subscription, as a consumer's `source`. */
export function httpSource(options: HttpSourceOptions): HttpSource {
  const settings = resolveOptions(options);
  // A quarter of the time is for finding room, half for the handlers, and a quarter for storing the message.
  const queue = new RequestQueue(settings.respondWithinMs / 4);
  return {
    name: `http:${settings.name}`,
    open: async () => new HttpSubscription(queue, scopeOf(settings)),
    describe: async () => factsOf(settings),
    async handle(given, reply): Promise<void> {
      const request = 'raw' in given ? given.raw : given;
      const response = 'hijack' in reply ? reply.raw : reply;
      if ('hijack' in reply) reply.hijack();
      try {
        const reading = messageOf(request, given as ReadBody, settings);
        const message = await withDeadline(systemRuntime, settings.respondWithinMs, 'The request', reading);
        const exchange = new Exchange(message, response, settings.respondWithinMs);
        queue.add(exchange);
        await exchange.ended;
      } catch (error) {
        const { status, message } = rejectionOf(error);
        respond(response, status, message);
        // What is left of the body is dropped, so that the sender gets as far as reading the response.
        request.resume();
      }
    },
  };
}

function rejectionOf(error: unknown): Rejection {
  if (error instanceof Rejection) return error;
  if (hasCode(error, 'TIMEOUT')) return new Rejection(503, 'The request was not read and verified in time.');
  return new Rejection(400, 'The request was cut short.');
}

function scopeOf({ name, format, respondWithinMs }: Settings): ScopeLabel {
  return {
    broker: 'HTTP',
    mode: format === 'pubsub' ? 'Pub/Sub push' : 'webhook',
    system: format === 'pubsub' ? 'gcp_pubsub' : 'http',
    queue: name,
    client: 'node:http',
    lease: { kind: 'connection' },
    settleWithinMs: respondWithinMs / 2,
    ackProves: 'sent',
    redeliveredBy: 'a response that the sender did not get, or a resend',
    ordered: false,
    maxReleaseDelayMs: 0,
    canReject: false,
  };
}

function factsOf({ verify, format, maxBytes, respondWithinMs }: Settings): BrokerFacts {
  const unverified = {
    code: 'unverified-requests',
    problem: "verify is 'none', so whoever can reach the endpoint can have a handler run.",
    fix: "Give verify a function that checks the sender's signature, unless a gateway in front does.",
  };
  return {
    settings: { format, maxBytes, respondWithinMs },
    weakLinks: verify === 'none' ? [unverified] : [],
    unknown: [
      "retentionMs and deliveryLimit: whether a request is tried again, and for how long, is the sender's choice",
    ],
  };
}
