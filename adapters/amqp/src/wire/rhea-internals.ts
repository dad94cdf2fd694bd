// Every use of rhea beyond its typings is in this file. Each has a test that fails if a release of rhea moves it.

import { type Buffer, isUtf8 } from 'node:buffer';
import type { Socket } from 'node:net';
import { invalidOption } from '@quittance/core';
import rhea, {
  type Connection,
  type ConnectionOptions,
  type Delivery,
  type Receiver,
  type Sender,
  type Session,
} from 'rhea';
import installed from 'rhea/package.json' with { type: 'json' };
import type { Host } from '../endpoint.ts';

/** The peer range in package.json. Any release may move the internals, so it has only what the tests have run on. */
const SUPPORTED_VERSION = '3.0.5';
export const CLIENT = `rhea ${installed.version}`;

/** In frames. It is the links' credit that limits what arrives. */
const SESSION_WINDOW = 2 ** 20;
/** rhea hands over the bytes of a message in any format but 0. */
const UNDECODED_FORMAT = 1;

export function checkRheaVersion(): void {
  if (installed.version === SUPPORTED_VERSION) return;
  throw invalidOption(
    `rhea ${installed.version} is installed, but quittance/amqp uses its internals and supports only ` +
      `${SUPPORTED_VERSION}. Run: npm install --save-exact rhea@${SUPPORTED_VERSION}`,
  );
}

/** A connection of rhea's over a socket of ours. Nothing is sent until its `connect` is called. */
export function connectionOver(socket: Socket, { host, port, client, tls }: Host): Connection {
  const connect = (_port: number, _host: string, _options: unknown, connected: () => void): Socket =>
    socket.once(tls ? 'secureConnect' : 'connect', connected);
  // rhea offers SASL EXTERNAL only if its own options have a `cert`.
  const options = { ...client, host, port, cert: tls?.cert ?? tls?.pfx, connect, reconnect: false };
  const connection = rhea.create_container().create_connection(options as ConnectionOptions);
  unrefHeartbeats(connection);
  return connection;
}

/**
 * Takes the place of rhea's ring of deliveries. The ring frees a slot only when all older ones are free, so one slow
 * message stops its session a ring's length later, whatever that length is.
 */
export class UnsettledDeliveries {
  readonly #byId = new Map<number, Delivery>();

  /** Call it once nothing more is to be heard of the delivery. */
  forget(delivery: Delivery): void {
    this.#byId.delete(delivery.id);
  }

  push(delivery: Delivery): void {
    this.#byId.set(delivery.id, delivery);
  }

  by_id(id: number): Delivery | undefined {
    return this.#byId.get(id);
  }

  available(): number {
    return SESSION_WINDOW;
  }

  pop_if(): void {
    // rhea's sweep from the oldest entry, which `forget` replaces.
  }
}

interface SessionInternals extends Session {
  readonly incoming: { deliveries: UnsettledDeliveries };
  readonly outgoing: { deliveries: UnsettledDeliveries };
  readonly links: Record<string, Sender | Receiver>;
  on_transfer(frame: { performative: { message_format: number; readonly aborted?: boolean } }): void;
}

export function replaceRing(session: Session, direction: 'incoming' | 'outgoing'): UnsettledDeliveries {
  const deliveries = new UnsettledDeliveries();
  (session as SessionInternals)[direction].deliveries = deliveries;
  return deliveries;
}

/**
 * Makes each `message` event carry bytes. rhea's decoder rounds some 64-bit integers, makes others look like binary,
 * and ends the connection at a message that it cannot read, each time that message comes back.
 */
export function leaveUndecoded(session: Session): void {
  const internals = session as SessionInternals;
  const onTransfer = internals.on_transfer.bind(session);
  internals.on_transfer = (frame): void => {
    // rhea would hand over the fragment as a message. This ends the connection, and the broker starts again.
    if (frame.performative.aborted) throw Object.assign(new Error('Aborted transfer.'), { code: 'aborted-transfer' });
    frame.performative.message_format = UNDECODED_FORMAT;
    onTransfer(frame);
  };
}

/** rhea files links by name alone, though AMQP lets a sender and a receiver share one. */
export function freeLinkName(sender: Sender): void {
  const { links } = sender.session as SessionInternals;
  links[`${sender.name} (sender)`] = sender;
  delete links[sender.name];
}

export function flowOf(link: Sender | Receiver): { readonly credit: number; readonly delivery_count: number } {
  return link as typeof link & { credit: number; delivery_count: number };
}

/** The name of the peer's outcome for a delivery, if it has stated one. */
export function outcomeOf(delivery: Delivery): string | undefined {
  return (delivery.remote_state?.constructor as { composite_type?: string } | undefined)?.composite_type;
}

/** Leaves it to the socket whether the process stays alive. */
function unrefHeartbeats(connection: Connection): void {
  for (const name of ['heartbeat_in', 'heartbeat_out']) {
    let current: NodeJS.Timeout | undefined;
    Object.defineProperty(connection, name, {
      get: () => current,
      set(timer: NodeJS.Timeout | undefined): void {
        current = timer?.unref();
      },
    });
  }
}

export type OutcomeName = 'accepted' | 'released' | 'modified' | 'rejected';

/** An outcome in the form that a delivery's `update` takes. */
export function encodeOutcome(name: OutcomeName, fields?: object): unknown {
  const outcomes = rhea.message as unknown as Record<OutcomeName, (fields?: object) => { described(): unknown }>;
  return outcomes[name](fields).described();
}

/** An AMQP value with its type. A map's `value` is its keys and values, alternating. */
export interface Value {
  readonly type: { readonly name: string; readonly width: number };
  readonly value: unknown;
  readonly descriptor?: Value;
}

interface Reader {
  readonly buffer: Buffer;
  read(): Value;
  remaining(): number;
  read_bytes(count: number): Buffer;
  read_uint(width: number): number;
  read_size_count(width: number): { readonly count: number };
  read_fixed_width(type: Value['type']): unknown;
  read_variable_width(type: Value['type']): unknown;
}

type ReaderClass = new (bytes: Buffer) => Reader;

/** An array's nulls and zeros take no bytes, so ten bytes can stand for more items than memory holds. */
const MAX_ZERO_WIDTH_ITEMS = 65_536;

/** Defined at first use, so that a rhea with no reader gets as far as `checkRheaVersion`. */
let ExactReader: ReaderClass | undefined;

/** rhea's reader, but it neither rounds an integer nor mends a string, and does not trust a count. */
function defineExactReader(): ReaderClass {
  const { Reader: RheaReader } = rhea.types as unknown as { Reader: ReaderClass };
  return class extends RheaReader {
    #items = 0;

    override read_size_count(width: number): { readonly count: number } {
      const limits = super.read_size_count(width);
      this.#items += limits.count;
      if (this.#items > this.buffer.length + MAX_ZERO_WIDTH_ITEMS) throw new RangeError('There are too many items.');
      return limits;
    }

    override read_fixed_width(type: Value['type']): unknown {
      if (type.name === 'Ulong') return this.read_bytes(8).readBigUInt64BE();
      if (type.name === 'Long' || type.name === 'Timestamp') return this.read_bytes(8).readBigInt64BE();
      return super.read_fixed_width(type);
    }

    override read_variable_width(type: Value['type']): unknown {
      const bytes = this.read_bytes(this.read_uint(type.width));
      if (type.name.startsWith('Vbin')) return bytes;
      if (!isUtf8(bytes)) throw new RangeError('A string is not UTF-8.');
      return bytes.toString();
    }
  };
}

/** Throws unless the bytes are a whole number of well-formed values. */
export function readValues(bytes: Buffer): Value[] {
  ExactReader ??= defineExactReader();
  const reader = new ExactReader(bytes);
  const values: Value[] = [];
  while (reader.remaining() > 0) values.push(reader.read());
  if (reader.remaining() < 0) throw new RangeError('A value is cut short.');
  return values;
}
