import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { loopback } from '../servers/definition.ts';
import { freePort } from '../servers/free-port.ts';

/** Metadata and FindCoordinator, whose replies give each broker as a host and then a port of four bytes. */
const GIVES_ADDRESSES = new Set([3, 10]);

/**
 * Passes connections on to `target`, and names itself wherever a one-node cluster gives its own address. So a client
 * that takes no socket factory cannot go round a fault proxy. It lasts as long as the process, and does not keep it alive.
 */
export async function kafkaRelay(target: { readonly host: string; readonly port: number }): Promise<string> {
  const port = await freePort();
  const listener = createServer({ noDelay: true }, (client) => {
    const broker = connect({ ...target, noDelay: true });
    const correlationIds = new Set<number>();
    passFrames(client, broker, (request) => {
      if (GIVES_ADDRESSES.has(request.readInt16BE(4))) correlationIds.add(request.readInt32BE(8));
    });
    passFrames(broker, client, (reply) => {
      if (!correlationIds.delete(reply.readInt32BE(4))) return;
      for (let at = reply.indexOf(loopback); at >= 0; at = reply.indexOf(loopback, at + 1)) {
        reply.writeInt32BE(port, at + loopback.length);
      }
    });
  });
  await once(listener.listen(port, loopback).unref(), 'listening');
  return `${loopback}:${port}`;
}

/** `onFrame` sees each request or reply from its length prefix on, and may change it in place. */
export function passFrames(from: Socket, to: Socket, onFrame: (frame: Buffer) => unknown): void {
  let pending = Buffer.alloc(0);
  from.on('data', (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE()) {
      const frame = pending.subarray(0, 4 + pending.readInt32BE());
      pending = pending.subarray(frame.length);
      onFrame(frame);
      to.write(frame);
    }
  });
  from.on('error', () => from.destroy());
  from.on('close', () => to.destroy());
}
