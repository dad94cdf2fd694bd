import { type DeadLetterOption, type DeadLetterTarget, resolveDeadLetter } from '../custody/dead-letter.ts';
import { type CodecConfig, type CodecOption, resolveCodec } from '../decode/codec.ts';
import { type EnvelopeName, resolveEnvelopes } from '../decode/envelopes/unwrap.ts';
import { type Handler, isHandler, sharesCommits } from '../handler/handler.ts';
import { type HandlerOption, handlersIn, isRoute, type Route } from '../handler/handler-option.ts';
import { type Middleware, resolveMiddleware } from '../handler/middleware.ts';
import { skipper } from '../handler/skipper.ts';
import type { BufferLimits } from '../intake/buffer.ts';
import { type BreakerOptions, type RateLimitOptions, resolveThrottle, type ThrottleConfig } from '../limits/options.ts';
import { checkChoice, checkCount, checkFlag, checkKeys, firstRepeated, invalidOption } from '../options/check.ts';
import type { Source } from '../ports/broker/source.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import { storable } from '../privacy/text.ts';

const S3_TEST = 'It is the test that S3 sends when notifications are set up.';

/** One source, and what is done with its messages. */
export interface ConsumerOptions {
  readonly source: Source;
  /**
   * One handler, a list or a route. In a list each handler is its own operation. They run in turn, and the ack waits
   * for all of them.
   */
  readonly handler: HandlerOption;
  /** Wraps each call of its handlers' functions. The first is outermost. */
  readonly middleware?: readonly Middleware[] | undefined;
  /** How a body becomes a payload. Default: `json`, which is `jsonCodec()`. */
  readonly codec?: CodecOption | undefined;
  /** What the payload comes wrapped in. A list goes from the outside in. Nothing is ever unwrapped unasked. */
  readonly envelope?: EnvelopeName | readonly EnvelopeName[] | undefined;
  /** Custody is kept under this name, so it must stay the same across deploys. Default: the source's name. */
  readonly name?: string | undefined;
  /** How many messages are handled at once. Default: 10, or 500 where every handler has `writes` or `runBatch`. */
  readonly concurrency?: number | undefined;
  /**
   * `publication` also waits for the outbox's entries to be confirmed. `handoff` stores each message in custody, acks
   * it, and works on it from there. Default: `commit`.
   */
  readonly ackAfter?: 'commit' | 'publication' | 'handoff' | undefined;
  /** Where messages go that workers cannot finish: custody (the default), the broker's own queue, or a publisher. */
  readonly deadLetter?: DeadLetterOption | undefined;
  /** Whether a dead letter keeps the later messages of its ordering key waiting. Default: false. */
  readonly holdFollowers?: boolean | undefined;
  /** A record with no body is a dead letter by default. With `handle`, its payload is `undefined`. */
  readonly tombstones?: 'dead-letter' | 'handle' | undefined;
  readonly rateLimit?: RateLimitOptions | undefined;
  /** Off by default. `{}` turns it on. */
  readonly breaker?: BreakerOptions | undefined;
  /** The most to hold in memory, running or waiting. Default: 1,000 messages and 64 MiB. */
  readonly buffer?: { readonly messages?: number | undefined; readonly bytes?: number | undefined } | undefined;
}

export interface ConsumerConfig {
  readonly name: string;
  /** Whether the name is the user's own, and not its source's. */
  readonly named: boolean;
  readonly source: Source;
  /** All that it can run: in order, unless it has a route. */
  readonly handlers: readonly Handler[];
  readonly route: Route | undefined;
  /** What records a sender's test, where its envelopes have one. It is not among `handlers`, whose settings count. */
  readonly testHandlers: readonly Handler[];
  /** The worker's, and then its own. */
  readonly middleware: readonly Middleware[];
  readonly codec: CodecConfig;
  readonly envelopes: readonly EnvelopeName[];
  /** Every handler's `redact`, for a reason that comes before any one of them. */
  readonly redact: (reason: string) => string;
  readonly limits: BufferLimits;
  readonly throttle: ThrottleConfig;
  readonly ackAfter: 'commit' | 'publication' | 'handoff';
  readonly deadLetter: DeadLetterTarget;
  readonly holdFollowers: boolean;
  /** The consumer's share of each handler's acknowledgment contract. */
  readonly contract: Contract;
  readonly tombstones: 'dead-letter' | 'handle';
}

export function resolveConsumer(
  options: ConsumerOptions,
  where: string,
  outer: readonly Middleware[] = [],
): ConsumerConfig {
  checkKeys(where, options, [
    'source',
    'handler',
    'middleware',
    'codec',
    'envelope',
    'name',
    'concurrency',
    'ackAfter',
    'deadLetter',
    'holdFollowers',
    'tombstones',
    'buffer',
    'rateLimit',
    'breaker',
  ]);
  const { source, buffer = {} } = options;
  if (typeof source?.open !== 'function') throw invalidOption(`${where}.source must be a source, as an adapter makes.`);

  const name = options.name ?? source.name;
  if (typeof name !== 'string' || name.trim() === '' || storable(name, 500) !== name) {
    throw invalidOption(`${where}.name must be 1 to 500 characters of printable text.`);
  }

  const handlers = handlersIn(options.handler);
  if (handlers.length === 0 || !handlers.every(isHandler)) {
    throw invalidOption(
      `${where}.handler must be a handler, such as transactional() makes, a list of them or a route.`,
    );
  }
  const twin = firstRepeated(handlers.map(({ policy }) => policy.workflow));
  if (twin !== undefined) {
    throw invalidOption(
      `${where}.handler has the workflow "${twin}" twice, so the second would never run. Rename one.`,
    );
  }

  checkKeys(`${where}.buffer`, buffer, ['messages', 'bytes']);
  const most = buffer.messages === undefined ? undefined : checkCount(`${where}.buffer.messages`, buffer.messages);
  // A shared commit can hold only the messages that are handled at once.
  const usual = handlers.every(sharesCommits) ? Math.min(500, most ?? 500) : 10;
  const throttle = resolveThrottle(where, options.rateLimit, options.breaker);
  const concurrency = checkCount(`${where}.concurrency`, options.concurrency ?? usual);
  const messages = most ?? Math.max(1_000, 3 * concurrency);
  if (messages < concurrency) {
    throw invalidOption(
      `${where}.buffer.messages (${messages}) is below concurrency (${concurrency}). Raise it, or lower concurrency.`,
    );
  }
  const bytes = checkCount(`${where}.buffer.bytes`, buffer.bytes ?? 64 * 1024 * 1024);
  const tombstones = checkChoice(`${where}.tombstones`, options.tombstones, ['dead-letter', 'handle']);
  const settling = resolveSettling(options, where);
  const { ackAfter, deadLetter, holdFollowers } = settling;
  const codec = resolveCodec(`${where}.codec`, options.codec);
  const envelopes = resolveEnvelopes(`${where}.envelope`, options.envelope);
  const route = isRoute(options.handler) ? options.handler : undefined;
  const contract = {
    codec: codec.kind,
    ...(codec.dialect && Object.keys(codec.dialect).length > 0 && { dialect: codec.dialect }),
    envelopes,
    consumer: name,
    deadLetter: typeof deadLetter === 'string' ? deadLetter : 'publisher',
    holdFollowers,
    handoff: ackAfter === 'handoff',
    ...(ackAfter === 'publication' && { ackAfter }),
  };
  return {
    name,
    named: options.name !== undefined,
    source,
    handlers,
    route,
    testHandlers: envelopes.includes('s3') ? [skipper('s3-test-event', S3_TEST, handlers)] : [],
    middleware: [...outer, ...resolveMiddleware(`${where}.middleware`, options.middleware)],
    codec,
    envelopes,
    redact: (reason): string =>
      handlers.reduce((text, { policy: { redact } }) => (redact ? redact(text) : text), reason),
    limits: { concurrency, messages, bytes },
    throttle,
    tombstones,
    contract,
    ...settling,
  };
}

function resolveSettling(
  options: ConsumerOptions,
  where: string,
): Pick<ConsumerConfig, 'ackAfter' | 'deadLetter' | 'holdFollowers'> {
  const ackAfter = checkChoice(`${where}.ackAfter`, options.ackAfter, ['commit', 'publication', 'handoff']);
  const deadLetter = resolveDeadLetter(`${where}.deadLetter`, options.deadLetter);
  const holdFollowers = checkFlag(`${where}.holdFollowers`, options.holdFollowers ?? false);
  if (holdFollowers && deadLetter !== 'custody') {
    throw invalidOption(
      `${where}.holdFollowers needs dead letters in custody, where followers can wait. Leave deadLetter out.`,
    );
  }
  if (ackAfter === 'handoff' && deadLetter === 'broker') {
    throw invalidOption(
      `${where}.deadLetter cannot be 'broker' with ackAfter: 'handoff', since the broker's copy is gone by then.`,
    );
  }
  return { ackAfter, deadLetter, holdFollowers };
}
