import type { BrokerKind } from '../endpoint.ts';
import type { Connection } from '../wire/connection.ts';
import { activemqClassic } from './activemq-classic.ts';
import { artemis } from './artemis.ts';
import { type Dialect, generic } from './dialect.ts';
import { rabbitmq } from './rabbitmq.ts';
import { serviceBus } from './service-bus.ts';

const DIALECTS: Readonly<Record<BrokerKind, Dialect>> = {
  rabbitmq,
  artemis,
  'activemq-classic': activemqClassic,
  'service-bus': serviceBus,
  generic,
};
const SERVICE_BUS_HOST = /\.servicebus\.(windows\.net|usgovcloudapi\.net|chinacloudapi\.cn)$/;

export function dialectOf({ endpoint, host, greeting }: Connection): Dialect {
  if (endpoint.broker) return DIALECTS[endpoint.broker];
  if (/rabbitmq/i.test(greeting.product)) return rabbitmq;
  if (/artemis/i.test(greeting.product)) return artemis;
  if (/^activemq$/i.test(greeting.product)) return activemqClassic;
  return SERVICE_BUS_HOST.test(host.host) ? serviceBus : generic;
}

/** A link's source or target. Throws for an address that must not be used. */
export function terminusOf(
  connection: Connection,
  given: string,
  role: 'source' | 'target',
): { address: string; capabilities?: string[] } {
  const dialect = dialectOf(connection);
  const address = dialect.address(given, role);
  const capabilities = [...(connection.endpoint.capabilities ?? dialect.capabilities)];
  return capabilities.length > 0 ? { address, capabilities } : { address };
}
