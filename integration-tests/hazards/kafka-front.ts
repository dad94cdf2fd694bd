import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { loopback } from '../servers/definition.ts';
import { freePort } from '../servers/free-port.ts';
import { type Address, server } from '../servers/index.ts';
import type { Scene } from './scene.ts';

const API_KEY = { fetch: 1, findCoordinator: 10, joinGroup: 11, apiVersions: 18 } as const;

/** Stands before Kafka, and lets `edit` change in place each reply to one kind of request, from its length prefix on. */
export async function kafkaFront(
  scene: Pick<Scene, 'atEnd'>,
  api: keyof typeof API_KEY,
  edit: (reply: Buffer) => void,
): Promise<Address> {
  const { host, port: brokerPort } = await server('kafka');
  const listener = createServer({ noDelay: true }, (client) => {
    const broker = connect({ host, port: brokerPort, noDelay: true });
    const correlationIds = new Set<number>();
    relay(
      client,
      broker,
      (request) => request.readInt16BE(4) === API_KEY[api] && correlationIds.add(request.readInt32BE(8)),
    );
    relay(broker, client, (reply) => correlationIds.delete(reply.readInt32BE(4)) && edit(reply));
  });
  const port = await freePort();
  await once(listener.listen(port, loopback), 'listening');
  scene.atEnd(() => listener.close());
  return { host: loopback, port, url: `${loopback}:${port}` };
}

function relay(from: Socket, to: Socket, onFrame: (frame: Buffer) => unknown): void {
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
