import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { type Address, loopback } from '../../integration-tests/servers/definition.ts';

/** Lends `work` a port that leads to `target`, and holds back each request for `ms`. */
export async function atDistance<Result>(
  target: Address,
  ms: number,
  work: (port: number) => Promise<Result>,
): Promise<Result> {
  const proxy = createServer({ noDelay: true }, (client: Socket) => {
    const server = connect({ host: target.host, port: target.port, noDelay: true });
    client.on('data', (request: Buffer) => setTimeout(() => server.write(request), ms));
    server.pipe(client);
    client.on('error', () => {}).on('close', () => server.destroy());
    server.on('error', () => client.destroy());
  });
  await once(proxy.listen(0, loopback), 'listening');
  return work((proxy.address() as AddressInfo).port).finally(() => proxy.close());
}
