import type { ConnectionOptions as TlsOptions } from 'node:tls';
import { checkCount, checkKeys, invalidOption } from '@quittance/core';
import { type BrokerUrl, parseUrls } from './url.ts';

const BROKERS = ['rabbitmq', 'artemis', 'activemq-classic', 'service-bus', 'generic'] as const;
export type BrokerKind = (typeof BROKERS)[number];

const TLS_KEYS = [
  'ca',
  'cert',
  'key',
  'pfx',
  'passphrase',
  'servername',
  'rejectUnauthorized',
  'checkServerIdentity',
  'minVersion',
  'ciphers',
] as const;

/** The options that go to rhea, under its own names. */
interface ClientOptions {
  /** In place of the one in `url`. */
  readonly username?: string | undefined;
  /** In place of the one in `url`. It needs no percent-encoding here. */
  readonly password?: string | undefined;
  /** Logs in with the client certificate given in `cert` and `key`. */
  readonly enable_sasl_external?: boolean | undefined;
  /** The result of rhea's `sasl.client_mechanisms()`, for a mechanism of your own. */
  readonly sasl_mechanisms?: object | undefined;
  /** The host named in the open frame, if not the one in `url`. */
  readonly hostname?: string | undefined;
  readonly container_id?: string | undefined;
  /** Milliseconds. A broker that is silent for twice as long is taken to be gone. Default: 10,000. */
  readonly idle_time_out?: number | undefined;
  readonly max_frame_size?: number | undefined;
  readonly properties?: Readonly<Record<string, unknown>> | undefined;
}

const CLIENT_KEYS = [
  'username',
  'password',
  'enable_sasl_external',
  'sasl_mechanisms',
  'hostname',
  'container_id',
  'idle_time_out',
  'max_frame_size',
  'properties',
] as const satisfies ReadonlyArray<keyof ClientOptions>;

/** How to reach a broker. The TLS options are those of Node's `tls.connect`, and need an `amqps://` URL. */
export interface AmqpConnectionOptions extends ClientOptions, Pick<TlsOptions, (typeof TLS_KEYS)[number]> {
  /**
   * `amqp://user:password@host:5672`, or `amqps://` for TLS. A path names a RabbitMQ virtual host. A list gives several
   * hosts of one broker, and the first that answers is used.
   */
  readonly url: string | readonly string[];
  /** Which broker it is, where neither its greeting nor its host name tells. */
  readonly broker?: BrokerKind | undefined;
  /** What the link asks of its address. Default: `['queue']` on Artemis, and nothing elsewhere. */
  readonly capabilities?: readonly string[] | undefined;
}

/** One way to reach the broker. */
export interface Host {
  readonly host: string;
  readonly port: number;
  /** The host, an unusual port and the virtual host. It holds no credential and survives a move to TLS. */
  readonly label: string;
  readonly tls: TlsOptions | undefined;
  readonly client: ClientOptions & { readonly idle_time_out: number };
}

export interface Endpoint {
  /** In the order in which they are tried. */
  readonly hosts: readonly Host[];
  /** The hosts' labels, sorted and joined by commas. */
  readonly label: string;
  readonly broker: BrokerKind | undefined;
  readonly capabilities: readonly string[] | undefined;
}

const USUAL_PORTS = [5671, 5672];

/** `ownKeys` are the options that the caller reads for itself. */
export function parseEndpoint(where: string, options: AmqpConnectionOptions, ownKeys: readonly string[]): Endpoint {
  checkKeys(where, options, ['url', ...ownKeys, 'broker', 'capabilities', ...CLIENT_KEYS, ...TLS_KEYS]);
  const hosts = parseUrls(options.url).map((url) => hostOf(url, options));
  const { broker, capabilities } = options;
  if (broker !== undefined && !BROKERS.includes(broker)) {
    throw invalidOption(`broker must be one of ${BROKERS.join(', ')}. Leave it out to have it detected.`);
  }
  if (capabilities !== undefined && !(Array.isArray(capabilities) && capabilities.every(isText))) {
    throw invalidOption(`capabilities must be a list of strings, such as ['topic'].`);
  }
  return { hosts, label: [...new Set(hosts.map(({ label }) => label))].sort().join(), broker, capabilities };
}

function hostOf({ secure, host, port, username, password, path }: BrokerUrl, options: AmqpConnectionOptions): Host {
  const named = /^vhost:(.*)/.exec(options.hostname ?? '')?.[1] ?? path;
  const vhost = named === '/' ? '' : named;
  const tls = given(options, TLS_KEYS);
  const [stray] = secure ? [] : Object.keys(tls);
  if (stray) throw invalidOption(`${stray} is a TLS option, but url begins with amqp://. Use amqps://.`);

  const { idle_time_out = 10_000 } = options;
  return {
    host: host.replace(/^\[|\]$/g, ''),
    port,
    label: `${host}${USUAL_PORTS.includes(port) ? '' : `:${port}`}${vhost && `/${encodeURIComponent(vhost)}`}`,
    tls: secure ? tls : undefined,
    client: {
      // With no user name rhea skips SASL, which brokers refuse even where they let anyone in.
      username: username || (options.enable_sasl_external ? undefined : 'anonymous'),
      password,
      hostname: vhost ? `vhost:${vhost}` : host,
      ...given(options, CLIENT_KEYS),
      idle_time_out: checkCount('idle_time_out', idle_time_out, { min: 1_000, max: 3_600_000 }),
    },
  };
}

function isText(value: unknown): boolean {
  return typeof value === 'string';
}

function given<Options, Key extends keyof Options>(options: Options, keys: readonly Key[]): Pick<Options, Key> {
  const entries = keys.flatMap((key) => (options[key] === undefined ? [] : [[key, options[key]]]));
  return Object.fromEntries(entries);
}
