import { v1 } from '@google-cloud/pubsub';
import { Failure, failureOf } from './failure.ts';
import type { Route } from './route.ts';

/** Inside the 10 seconds that the core allows a renewal or a settlement. */
export const CALL_DEADLINE_MS = 9_000;

/** gRPC's connectivity state for a channel that has a connection. */
const READY = 2;

interface V1Client {
  initialize(): Promise<object>;
  close(): Promise<void>;
}

interface Stub {
  getChannel(): { getConnectivityState(tryToConnect: boolean): number };
}

interface OpenClient<Client> {
  readonly client: Client;
  readonly stub: Promise<Stub>;
}

/** The client's own retries would outlast a lease, and its own batching would mix ordering keys. */
export interface CallOptions {
  readonly timeout: number;
  readonly retry: null;
  readonly isBundling: false;
}

type ClientOptions = ConstructorParameters<typeof v1.SubscriberClient>[0];
export type Subscriber = Connection<v1.SubscriberClient>;

export function subscriberAt(route: Route): Subscriber {
  return new Connection(() => new v1.SubscriberClient({ ...route.options } as ClientOptions));
}

export function publisherAt(route: Route): Connection<v1.PublisherClient> {
  return new Connection(() => new v1.PublisherClient({ ...route.options } as ClientOptions));
}

/** A v1 client that is made on first use, and again once its connection is in doubt. */
export class Connection<Client extends V1Client> {
  readonly #create: () => Client;
  #current: OpenClient<Client> | undefined;

  constructor(create: () => Client) {
    this.#create = create;
  }

  /**
   * Makes one attempt, which ends within `ms` or rejects with a `Failure`. `idle` stands in for the answer of a call
   * that may rightly run out its time, provided that it had a connection.
   */
  async call<Result>(
    ms: number,
    send: (client: Client, options: CallOptions) => Promise<Result>,
    idle?: Result,
  ): Promise<Result> {
    // First, since making the client loads its protocol files, which on a busy machine can take all of `ms`.
    const current = this.#connect();
    const deadline = performance.now() + ms;
    let stub: Stub | undefined;
    try {
      // A call on a client that failed to initialize would also raise an unhandled rejection.
      stub = await initialized(current.stub, ms);
      const timeout = Math.max(1, Math.floor(deadline - performance.now()));
      return await send(current.client, { timeout, retry: null, isBundling: false });
    } catch (error) {
      const failure = failureOf(error);
      const connected = stub?.getChannel().getConnectivityState(false) === READY;
      if (idle !== undefined && failure.kind === 'timeout' && connected) return idle;
      // gRPC would keep a silent connection, and back off for up to two minutes from one that was refused.
      const doubtful = failure.kind === 'timeout' || (failure.kind === 'unavailable' && !connected);
      if (this.#current === current && (stub ? doubtful : failure.kind === 'credentials')) this.close();
      throw failure;
    }
  }

  /** Calls that are on their way run to their end. A later call connects again. */
  close(): void {
    // It rejects only where there was never a channel to close.
    this.#current?.client.close().catch(() => {});
    this.#current = undefined;
  }

  #connect(): OpenClient<Client> {
    if (this.#current) return this.#current;
    try {
      const client = this.#create();
      this.#current = { client, stub: client.initialize() as Promise<Stub> };
      return this.#current;
    } catch (error) {
      throw unloadable(error);
    }
  }
}

/** The library's message can quote a key file, so only a code is passed on. */
function unloadable(error: unknown): Failure {
  const { code }: { code?: unknown } = Object(error);
  return new Failure('credentials', `they could not be loaded${/^E[A-Z]+$/.test(String(code)) ? `: ${code}` : ''}`);
}

/** The search for credentials has no deadline of its own. */
function initialized(stub: Promise<Stub>, ms: number): Promise<Stub> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Failure('timeout', 'the search for credentials did not end')), ms);
    stub.then(resolve, (error) => reject(unloadable(error))).finally(() => clearTimeout(timer));
  });
}
