import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { type Address, loopback } from '../servers/definition.ts';

// HTTP/2, from RFC 9113.
const PREFACE_BYTES = 24;
const FRAME_HEADER_BYTES = 9;
const [DATA, HEADERS, RST_STREAM] = [0, 1, 3];
const END_STREAM = 1;

/**
 * The emulator does not notice that a streaming pull has lost its connection. It goes on leasing messages to that
 * stream, which competes with the live one each time that a lease ends. This relay ends such streams for it.
 */
export async function emulatorFront(emulator: Address): Promise<Address & { close(): void }> {
  const listener = createServer({ noDelay: true }, (client) => relay(client, emulator));
  await once(listener.listen(0, loopback), 'listening');
  const { port } = listener.address() as AddressInfo;
  return { host: loopback, port, url: `${loopback}:${port}`, close: (): void => void listener.close() };
}

function relay(client: Socket, { host, port }: Address): void {
  const server = connect({ host, port, noDelay: true });
  const open = new Set<number>();
  let unsent = Buffer.alloc(0);
  let hasBegun = false;

  // Only whole frames are passed on, so that another can follow wherever the connection is cut.
  client.on('data', (chunk: Buffer) => {
    unsent = Buffer.concat([unsent, chunk]);
    while (unsent.length >= FRAME_HEADER_BYTES) {
      const bytes = hasBegun ? FRAME_HEADER_BYTES + unsent.readUIntBE(0, 3) : PREFACE_BYTES;
      if (unsent.length < bytes) return;
      if (hasBegun) noteFrame(unsent, open);
      hasBegun = true;
      server.write(unsent.subarray(0, bytes));
      unsent = unsent.subarray(bytes);
    }
  });
  client.on('close', () => server.end(Buffer.concat([...open].map(endOfStream))));
  server.on('data', (chunk: Buffer) => client.write(chunk));
  server.on('close', () => client.end());
  for (const socket of [client, server]) socket.on('error', () => socket.destroy());
}

function noteFrame(frame: Buffer, open: Set<number>): void {
  const [type, flags, stream] = [frame.readUInt8(3), frame.readUInt8(4), frame.readUInt32BE(5)];
  if (type === HEADERS) open.add(stream);
  if (type === RST_STREAM || ((type === HEADERS || type === DATA) && flags & END_STREAM)) open.delete(stream);
}

function endOfStream(stream: number): Buffer {
  const frame = Buffer.from([0, 0, 0, DATA, END_STREAM, 0, 0, 0, 0]);
  frame.writeUInt32BE(stream, 5);
  return frame;
}
