import net, { type Socket } from 'node:net';
import tls from 'node:tls';
import type { SocketFactory, SocketRequest } from '../options.ts';

function connect({ host, port, ssl, onConnect }: SocketRequest): Socket {
  const servername = net.isIP(host) ? {} : { servername: host };
  const socket = ssl
    ? tls.connect({ host, port, ...servername, ...ssl }, onConnect)
    : net.connect({ host, port }, onConnect);
  return socket.setKeepAlive(true, 60_000).setNoDelay(true);
}

/** The sockets of one connection. Holding them is the only way to end a request that gets no answer. */
export class Sockets {
  readonly #factory: SocketFactory;
  readonly #sockets: Socket[] = [];
  #destroyed = false;

  constructor(factory: SocketFactory = connect) {
    this.#factory = factory;
  }

  get intact(): boolean {
    return !this.#destroyed && this.#sockets.every((socket) => socket.writable);
  }

  open(request: SocketRequest): Socket {
    if (this.#destroyed) throw new Error('the connection was closed');
    const socket = this.#factory(request);
    this.#sockets.push(socket);
    // A request's deadline keeps the process alive for as long as there is a reason to.
    return socket.unref();
  }

  destroy(): void {
    this.#destroyed = true;
    for (const socket of this.#sockets) socket.destroy(new Error('the connection was closed'));
  }
}
