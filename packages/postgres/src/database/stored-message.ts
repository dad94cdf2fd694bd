import { hash } from 'node:crypto';
import { type Delivery, type Header, idOf, storable } from '@quittance/core';
import type { Bodies } from './bodies.ts';

export type CustodyMessage = Omit<Delivery, 'lost'>;

type StoredHeader = readonly [name: string, value: string | { readonly base64: string }];

/** All of a message but its body. JSON escapes NUL and lone surrogates, so every string comes back exactly. */
interface Envelope {
  readonly id: string | undefined;
  readonly headers: readonly StoredHeader[];
  readonly varyingHeaders?: readonly string[] | undefined;
  readonly formerly?:
    | { readonly headers: readonly StoredHeader[]; readonly orderingKey?: string | undefined }
    | undefined;
  readonly orderingKey: string | undefined;
  readonly receiveCount: number | undefined;
  readonly enqueuedAt: number | null | undefined;
}

/** A message as its row holds it, encrypted if the ledger encrypts. */
export interface StoredMessage {
  readonly envelope: Buffer;
  readonly body: Buffer | null;
}

export async function toStored(bodies: Bodies, message: CustodyMessage): Promise<StoredMessage> {
  return {
    envelope: await bodies.toStored(seal(message)),
    body: message.body && (await bodies.toStored(message.body)),
  };
}

/** The same, as a query reads it: in base64. */
export interface MessageRow {
  readonly envelope: string;
  readonly body: string | null;
  readonly encrypted: boolean;
}

export async function fromStored(bodies: Bodies, { envelope, body, encrypted }: MessageRow): Promise<CustodyMessage> {
  const plain = (stored: string): Promise<Buffer> => bodies.fromStored(Buffer.from(stored, 'base64'), encrypted);
  return unseal(await plain(envelope), body === null ? null : await plain(body));
}

export function seal(message: CustodyMessage): Buffer {
  const { id, headers, varyingHeaders, formerly, orderingKey, receiveCount, enqueuedAt } = message;
  const envelope: Envelope = {
    id,
    headers: headers.map(storeHeader),
    varyingHeaders,
    formerly: formerly && { ...formerly, headers: formerly.headers.map(storeHeader) },
    orderingKey,
    receiveCount,
    enqueuedAt: enqueuedAt?.getTime(),
  };
  return Buffer.from(JSON.stringify(envelope));
}

function unseal(sealed: Buffer, body: Buffer | null): CustodyMessage {
  const { id, headers, varyingHeaders, formerly, orderingKey, receiveCount, enqueuedAt }: Envelope = JSON.parse(
    sealed.toString(),
  );
  return {
    id,
    body: body && new Uint8Array(body),
    headers: headers.map(restoreHeader),
    ...(varyingHeaders && { varyingHeaders }),
    ...(formerly && { formerly: { ...formerly, headers: formerly.headers.map(restoreHeader) } }),
    orderingKey,
    receiveCount,
    enqueuedAt: typeof enqueuedAt === 'number' ? new Date(enqueuedAt) : undefined,
  };
}

/**
 * The same for every delivery of one message, in whatever order the broker lists headers of different names. Where
 * there is no id, only the time tells two equal messages apart, and a handler's key may rest on it.
 */
export function contentHash(message: CustodyMessage): Buffer {
  return Buffer.from(contentHashInHex(message), 'hex');
}

export function contentHashInHex(message: CustodyMessage): string {
  const { id, headers, varyingHeaders, formerly, orderingKey, body, enqueuedAt } = message;
  const sorted = headers
    .filter(([name]) => !varyingHeaders?.includes(name))
    .map(storeHeader)
    .sort(([a], [b]) => Number(a > b) - Number(a < b));
  const time = id || enqueuedAt === undefined ? [] : [enqueuedAt.getTime()];
  // Without this mark, a message's hash could be the former hash of another that has more headers.
  const mark = formerly ? ['steady'] : [];
  const start = Buffer.from(JSON.stringify([id, sorted, orderingKey, body === null, ...time, ...mark]));
  return hash('sha256', body ? Buffer.concat([start, body]) : start);
}

/** The hash under which the last release stored this message, where its adapter read it differently. */
export function formerHash({ id, body, formerly }: CustodyMessage): Buffer | undefined {
  return formerly && contentHash({ id, body, ...formerly });
}

/** An ordering key can be any string of any length, so the index holds its hash. */
export function orderingHash(orderingKey: string | undefined): Buffer | undefined {
  return orderingKey === undefined ? undefined : hash('sha256', Buffer.from(orderingKey, 'utf16le'), 'buffer');
}

/** The id as handlers and the evidence know it. */
export function idLabel(message: CustodyMessage): string | undefined {
  return storable(idOf(message)) || undefined;
}

function storeHeader([name, value]: Header): StoredHeader {
  return [name, typeof value === 'string' ? value : { base64: Buffer.from(value).toString('base64') }];
}

function restoreHeader([name, value]: StoredHeader): Header {
  return [name, typeof value === 'string' ? value : new Uint8Array(Buffer.from(value.base64, 'base64'))];
}
