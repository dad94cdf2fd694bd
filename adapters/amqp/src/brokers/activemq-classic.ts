import { type Dialect, generic, type QueueFacts, TOPIC, unknownFacts } from './dialect.ts';

/**
 * It claims no order, since it puts what a consumer returns behind the messages that wait. It is never sent a rejection:
 * by default that discards a message that is not durable, and a policy that cannot be read may discard any.
 */
export const activemqClassic: Dialect = {
  ...generic,
  name: 'ActiveMQ Classic',
  system: 'activemq',
  // It reads one page of a queue for each grant of credit, and a page is this long by default.
  mostCredit: 200,
  async readFacts(_connection, address): Promise<QueueFacts> {
    const unfit = address.startsWith('topic://') ? TOPIC : undefined;
    return { ...unknownFacts('ActiveMQ Classic does not tell it over AMQP'), unfit };
  },
};
