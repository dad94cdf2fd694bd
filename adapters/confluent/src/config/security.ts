import { checkChoice, checkFlag, checkFunction, checkKeys, checkText, invalidOption } from '@quittance/core';
import type { Properties } from './pass-through.ts';

type Pem = string | Uint8Array | readonly (string | Uint8Array)[];

/** The options of `tls.connect` that librdkafka has too. */
export interface ConfluentTls {
  readonly ca?: Pem | undefined;
  readonly cert?: Pem | undefined;
  readonly key?: Pem | undefined;
  readonly passphrase?: string | undefined;
  readonly rejectUnauthorized?: boolean | undefined;
}

export interface BearerToken {
  readonly value: string;
  /** When it expires, in milliseconds since 1970. Without it, a new one is asked for every minute. */
  readonly lifetime?: number | undefined;
  readonly principal?: string | undefined;
  readonly extensions?: Readonly<Record<string, string>> | undefined;
}

/** A login. Kerberos and OIDC are set through `librdkafka` instead. */
export type ConfluentSasl =
  | {
      readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
      readonly username: string;
      readonly password: string;
    }
  | { readonly mechanism: 'oauthbearer'; readonly oauthBearerProvider: () => Promise<BearerToken> };

const PEM_PROPERTIES = { ca: 'ssl.ca.pem', cert: 'ssl.certificate.pem', key: 'ssl.key.pem' } as const;
const MECHANISMS = ['plain', 'scram-sha-256', 'scram-sha-512', 'oauthbearer'] as const;
/** librdkafka asks for the next token after four fifths of this. */
const ASSUMED_TOKEN_LIFE_MS = 75_000;

/** The `ssl` and `sasl` options as librdkafka's properties. */
export function securityOf(ssl: boolean | ConfluentTls | undefined, sasl: ConfluentSasl | undefined): Properties {
  const tls = ssl === undefined || typeof ssl === 'boolean' ? {} : tlsOf(ssl);
  if (sasl === undefined) return ssl ? { ...tls, 'security.protocol': 'ssl' } : {};
  return { ...tls, ...loginOf(sasl), 'security.protocol': ssl ? 'sasl_ssl' : 'sasl_plaintext' };
}

function tlsOf(ssl: ConfluentTls): Properties {
  checkKeys('ssl', ssl, [...Object.keys(PEM_PROPERTIES), 'passphrase', 'rejectUnauthorized']);
  const properties: Record<string, string | boolean> = {};
  for (const option of ['ca', 'cert', 'key'] as const) {
    if (ssl[option] !== undefined) properties[PEM_PROPERTIES[option]] = pemOf(`ssl.${option}`, ssl[option]);
  }
  if (ssl.passphrase !== undefined) properties['ssl.key.password'] = secretOf('ssl.passphrase', ssl.passphrase);
  if (ssl.rejectUnauthorized !== undefined) {
    properties['enable.ssl.certificate.verification'] = checkFlag('ssl.rejectUnauthorized', ssl.rejectUnauthorized);
  }
  return properties;
}

function pemOf(option: string, value: unknown): string {
  const parts = [value].flat().map((part) => (part instanceof Uint8Array ? Buffer.from(part).toString() : part));
  if (parts.length > 0 && parts.every((part) => typeof part === 'string' && part.includes('-----BEGIN '))) {
    return parts.join('\n');
  }
  throw invalidOption(`${option} must be the content of a PEM file, as text or bytes, or a list of such.`);
}

function secretOf(option: string, value: unknown): string {
  if (typeof value === 'string' && value !== '') return value;
  throw invalidOption(`${option} must be a string that is not empty.`);
}

function loginOf(sasl: ConfluentSasl): Properties {
  const name = checkText('sasl.mechanism', sasl?.mechanism).toLowerCase();
  const mechanism = { 'sasl.mechanisms': checkChoice('sasl.mechanism', name, MECHANISMS).toUpperCase() };
  if (name !== 'oauthbearer') {
    checkKeys('sasl', sasl, ['mechanism', 'username', 'password']);
    return {
      ...mechanism,
      'sasl.username': secretOf('sasl.username', Reflect.get(sasl, 'username')),
      'sasl.password': secretOf('sasl.password', Reflect.get(sasl, 'password')),
    };
  }
  checkKeys('sasl', sasl, ['mechanism', 'oauthBearerProvider']);
  const provide: () => Promise<BearerToken> = Reflect.get(sasl, 'oauthBearerProvider');
  checkFunction('sasl.oauthBearerProvider', provide);
  return {
    ...mechanism,
    oauthbearer_token_refresh_cb: async (): Promise<object> => {
      const { value, lifetime = Date.now() + ASSUMED_TOKEN_LIFE_MS, principal, extensions } = await provide();
      return { tokenValue: value, lifetime, principal, extensions };
    },
  };
}
