import type { protos, v1 } from '@google-cloud/pubsub';
import { Failure, failureOf } from './failure.ts';
import { type Received, routingHeaders } from './pull.ts';

type Request = protos.google.pubsub.v1.IStreamingPullRequest;
type Reply = protos.google.pubsub.v1.IStreamingPullResponse;

/** Pub/Sub closes a stream on which the client is silent. */
const HEARTBEAT_MS = 30_000;
/** How long the server has to end a stream whose client has finished. */
const FINISH_MS = 1_000;

/** One streaming pull, from its first request to its end. Acks never go through it, as it need not answer them. */
export class Stream {
  /** Resolves when nothing more can arrive, with the failure if there was one. */
  readonly ended: Promise<Failure | undefined>;
  readonly #call: ReturnType<v1.SubscriberClient['streamingPull']>;
  readonly #heartbeat: NodeJS.Timeout;
  #end: (failure?: Failure) => void = () => {};
  #finishing = false;

  constructor(client: v1.SubscriberClient, first: Request, arrive: (messages: Received[]) => void) {
    const headers = routingHeaders(first.subscription ?? '');
    // Left alone, the client would give the stream a deadline of minutes.
    this.#call = client.streamingPull({ timeout: 24 * 3_600_000, retry: null, otherArgs: { headers } });
    this.#heartbeat = setInterval(() => this.#call.write({}), HEARTBEAT_MS).unref();
    this.ended = new Promise((resolve) => {
      this.#end = (failure?: Failure): void => {
        clearInterval(this.#heartbeat);
        resolve(this.#finishing ? undefined : failure);
      };
    });
    this.#call.on('data', (reply: Reply) => arrive(reply.receivedMessages ?? []));
    this.#call.on('error', (error: unknown) => this.#end(failureOf(error)));
    // A stream that fails can end before it gives its error.
    this.#call.on('end', () => setImmediate(() => this.#end(new Failure('no-verdict', 'the server ended the stream'))));
    this.#call.write(first);
  }

  /** Lets the messages that are on their way arrive. Cancelling at once would hide them for a lease. */
  async finish(): Promise<void> {
    if (!this.#finishing) {
      this.#finishing = true;
      clearInterval(this.#heartbeat);
      this.#call.end();
    }
    const timer = setTimeout(() => this.#end(), FINISH_MS);
    await this.ended;
    clearTimeout(timer);
    this.#call.cancel();
  }
}
