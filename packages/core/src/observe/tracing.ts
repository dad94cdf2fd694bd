import {
  type Attributes,
  type Context,
  context,
  type Link,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  type SpanOptions,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Header, Message } from '../ports/broker/delivery.ts';
import type { NewEntry } from '../ports/ledger/outbox.ts';
import { INSTRUMENTATION, outboxAttributes } from './attributes.ts';

/** A span that has started. */
export class Traced {
  readonly context: Context;
  readonly #span: Span;

  constructor(span: Span, parent: Context) {
    this.#span = span;
    this.context = trace.setSpan(parent, span);
  }

  /** Makes it the parent of whatever `work` traces. */
  run<Result>(work: () => Result): Result {
    return context.with(this.context, work);
  }

  /** No exception is ever recorded, since its text could quote the message. `reason` has been redacted. */
  end(attributes: Attributes = {}, failure?: { readonly type: string; readonly reason?: string | undefined }): void {
    this.#span.setAttributes({ ...attributes, 'error.type': failure?.type });
    if (failure) this.#span.setStatus({ code: SpanStatusCode.ERROR, message: failure.reason });
    this.#span.end();
  }
}

/** Makes spans, and carries their context in headers. */
export class Tracing {
  readonly #tracer: Tracer;

  private constructor(tracer: Tracer) {
    this.#tracer = tracer;
  }

  /** `undefined` unless an SDK has been registered, so that a worker with none pays nothing. */
  static ifRegistered(): Tracing | undefined {
    const provider: object = trace.getTracerProvider();
    const isIdle =
      'getDelegateTracer' in provider && !(provider.getDelegateTracer as (name: string) => unknown)(INSTRUMENTATION);
    return isIdle ? undefined : new Tracing(trace.getTracer(INSTRUMENTATION));
  }

  /** Custody keeps a message's headers, so a delivery from there joins the same trace. */
  process(headers: readonly Header[], attributes: Attributes): Traced {
    const name = `process ${attributes['messaging.destination.name']}`;
    const parent = contextIn(headers);
    return this.#start(name, { kind: SpanKind.CONSUMER, attributes, links: linksTo([parent]) }, parent);
  }

  attempt(workflow: string, attributes: Attributes, delivery: Traced | undefined): Traced {
    return this.#start(`attempt ${workflow}`, { attributes }, delivery?.context ?? ROOT_CONTEXT);
  }

  /** It belongs to no one message, so it begins a trace of its own, with a link to each. */
  sharedCommit(workflow: string, members: ReadonlyArray<Traced | undefined>): Traced {
    const attributes = { 'quittance.workflow': workflow, 'messaging.batch.message_count': members.length };
    const links = linksTo(members.map((member) => member?.context ?? ROOT_CONTEXT));
    return this.#start(`commit ${workflow}`, { attributes, links }, ROOT_CONTEXT);
  }

  /** The entry with the context of its creation in its headers, in place of any that it had. */
  create(entry: NewEntry, parent: Context = context.active()): NewEntry {
    const attributes = { ...outboxAttributes(entry.destination, 'create'), 'messaging.message.id': entry.id };
    const created = this.#start(`create ${entry.destination}`, { kind: SpanKind.PRODUCER, attributes }, parent);
    created.end();
    const added: Record<string, string> = {};
    propagation.inject(created.context, added);
    const kept = entry.headers.filter(([name]) => !Object.hasOwn(added, name.toLowerCase()));
    return { ...entry, headers: [...kept, ...Object.entries(added)] };
  }

  send(destination: string, messages: readonly Message[]): Traced {
    const attributes = { ...outboxAttributes(destination, 'send'), 'messaging.batch.message_count': messages.length };
    const links = linksTo(messages.map(({ headers }) => contextIn(headers)));
    return this.#start(`send ${destination}`, { kind: SpanKind.CLIENT, attributes, links }, ROOT_CONTEXT);
  }

  #start(name: string, options: SpanOptions, parent: Context): Traced {
    return new Traced(this.#tracer.startSpan(name, options, parent), parent);
  }
}

/** Some clients put a prefix before the standard names. */
function contextIn(headers: readonly Header[]): Context {
  const named = headers.map(([name, value]) => [name.toLowerCase().replace(/^googclient_/, ''), value] as const);
  return propagation.extract(ROOT_CONTEXT, new Map(named), {
    keys: (carrier) => [...carrier.keys()],
    get: (carrier, name) => (carrier.has(name) ? Buffer.from(carrier.get(name) ?? '').toString() : undefined),
  });
}

function linksTo(contexts: readonly Context[]): Link[] {
  return contexts.flatMap((each) => {
    const linked = trace.getSpanContext(each);
    return linked ? [{ context: linked }] : [];
  });
}
