import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { loopback } from '../servers/definition.ts';
import { freePort } from '../servers/free-port.ts';
import { Dice } from './dice.ts';
import type { Effect } from './protocol.ts';

const longestReplyMs = 100;
const lossOdds = 100;

/**
 * Two outside services, which lose one request in a hundred, and one reply.
 *
 * `POST /charges/<key>/<order>` honours the key for the whole run, so that the call which a frozen worker sends on waking
 * is harmless. `GET /charges/<key>` looks it up. `POST /notices/<key>/<order>/<message>/<sender>` suppresses nothing.
 */
export class Provider {
  readonly url: string;
  /** As they were made. */
  readonly effects: Effect[] = [];
  lookups = 0;
  /** Charges under a key that had been charged already. */
  suppressed = 0;
  readonly #effectIds = new Map<string, string>();
  readonly #notices = new Map<string, Array<{ readonly message: string; readonly sender: string }>>();
  readonly #listener = createServer((request, response) => this.#serve(request, response));
  readonly #dice: Dice;

  static async start(seed: number): Promise<Provider> {
    const port = await freePort();
    const provider = new Provider(port, seed);
    await once(provider.#listener.listen(port, loopback), 'listening');
    return provider;
  }

  private constructor(port: number, seed: number) {
    this.url = `http://${loopback}:${port}`;
    this.#dice = new Dice(seed, 'provider');
  }

  /** What an operator finds in the provider's own records. */
  effectIdOf(key: string): string | undefined {
    return this.#effectIds.get(key);
  }

  close(): void {
    this.#listener.close().closeAllConnections();
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const [, service, key = '', id = '', message = '', sender = ''] = request.url?.split('/') ?? [];
    if (this.#dice.oneIn(lossOdds)) {
      response.destroy();
      return;
    }
    if (service === 'notices') this.#announce(key, id, message, sender);
    else if (request.method === 'POST') this.#charge(key, id);
    else this.lookups++;
    const effectId = this.#effectIds.get(key);
    if (this.#dice.oneIn(lossOdds)) response.destroy();
    else setTimeout(() => response.writeHead(effectId ? 200 : 404).end(effectId), this.#dice.below(longestReplyMs));
  }

  #charge(key: string, id: string): void {
    if (this.#effectIds.has(key)) this.suppressed++;
    else this.#effectIds.set(key, `ch_${this.effects.push({ kind: 'charge', id })}`);
  }

  /** A send to the broker that is repeated makes a second message. Under a second name that is rightly new work. */
  #announce(key: string, id: string, message: string, sender: string): void {
    const earlier = this.#notices.get(id) ?? [];
    const isNewWork = earlier.length > 0 && earlier.every((made) => made.message !== message && made.sender !== sender);
    if (!isNewWork) this.effects.push({ kind: 'notice', id });
    this.#notices.set(id, [...earlier, { message, sender }]);
    this.#effectIds.set(key, `notice_${key}`);
  }
}
