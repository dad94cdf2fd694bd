import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import type { Delivery } from '@quittance/core';
import { respond } from './response.ts';

/** One verified request, from its arrival to its response. */
export class Exchange {
  readonly delivery: Delivery;
  /** Resolves once it has been answered, or its sender has gone. */
  readonly ended: Promise<void>;
  readonly #response: ServerResponse;
  readonly #lost = new AbortController();

  constructor(message: Delivery, response: ServerResponse, respondWithinMs: number) {
    this.delivery = { ...message, lost: this.#lost.signal };
    this.#response = response;
    const deadline = setTimeout(() => this.refuse(503, 'The message could not be stored in time.'), respondWithinMs);
    this.ended = new Promise((resolve) => {
      finished(response, () => {
        clearTimeout(deadline);
        if (!response.writableEnded) this.#lost.abort();
        resolve();
      });
    });
  }

  /** Says whether the response could still be sent. */
  answer(status: number, text?: string): boolean {
    return respond(this.#response, status, text);
  }

  /** Gives the message back to its sender, although no worker has asked for that. */
  refuse(status: number, text: string): void {
    if (this.answer(status, text)) this.#lost.abort();
  }
}
