import type { IncomingMessage } from 'node:http';
import { Refusal } from './refusal.ts';
import type { Files } from './visit.ts';

export async function formOf(
  request: IncomingMessage,
  mostBytes: number,
): Promise<{ readonly typed: URLSearchParams; readonly files: Files }> {
  const { 'content-length': length, 'content-type': type = '' } = request.headers;
  if (!(Number(length) <= mostBytes))
    throw new Refusal(413, `The form is longer than ${Math.floor(mostBytes / 1024)} KiB. Nothing was changed.`);
  const sent = Buffer.concat(await request.toArray());
  const files = new Map<string, Uint8Array>();
  if (!type.startsWith('multipart/form-data')) return { typed: new URLSearchParams(sent.toString()), files };

  const parts = await new Response(sent, { headers: { 'content-type': type } }).formData().catch(() => {
    throw new Refusal(400, 'The form cannot be read. Nothing was changed.');
  });
  const typed = new URLSearchParams();
  for (const [name, value] of parts) {
    if (typeof value === 'string') typed.append(name, value);
    else files.set(name, new Uint8Array(await value.arrayBuffer()));
  }
  return { typed, files };
}
