import { Buffer, isUtf8 } from 'node:buffer';
import { deliveryInfo, invalidOption, type OutgoingMessage, type Publisher, type PublishResult } from '@quittance/core';

/** A message that the outbox has published. */
export interface PublishedMessage {
  readonly id: string;
  /** The JSON value that it holds; failing that its text, and failing that its bytes. */
  readonly body: unknown;
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly orderingKey: string | undefined;
}

function readBody(body: Uint8Array | null): unknown {
  if (body === null || !isUtf8(body)) return body;
  const text = Buffer.from(body).toString();
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Stands in for every destination. It keeps one message per id, as the receiver of an outbox must. */
export class Publications implements Publisher {
  readonly #byDestination: ReadonlyMap<string, Map<string, PublishedMessage>>;

  readonly #onPublish: ((message: OutgoingMessage) => void) | undefined;

  constructor(destinations: readonly string[], onPublish?: (message: OutgoingMessage) => void) {
    this.#onPublish = onPublish;
    this.#byDestination = new Map(destinations.map((name) => [name, new Map()]));
  }

  async publish(messages: readonly OutgoingMessage[]): Promise<PublishResult[]> {
    return messages.map((message) => {
      const { id, destination, orderingKey } = message;
      const headers = { ...deliveryInfo(message).headers };
      this.#byDestination.get(destination)?.set(id, { id, body: readBody(message.body), headers, orderingKey });
      this.#onPublish?.(message);
      return { status: 'confirmed' };
    });
  }

  async close(): Promise<void> {}

  /** For a worker's `destinations`. */
  asOption(): Record<string, Publisher> {
    return Object.fromEntries([...this.#byDestination.keys()].map((name) => [name, this]));
  }

  to(destination: string): PublishedMessage[] {
    const messages = this.#byDestination.get(destination);
    if (messages) return [...messages.values()];
    throw invalidOption(`published: there is no destination '${String(destination)}'. Add it to destinations.`);
  }
}
