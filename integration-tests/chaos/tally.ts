import { type Effect, effectsOf, type Order } from './protocol.ts';

/** The end of a run, seen from outside the workers. */
export interface Observation {
  /** The database's effects and the provider's, each as they took place. */
  readonly logs: ReadonlyArray<readonly Effect[]>;
  readonly atBroker: number;
  readonly inCustody: number;
  /** The orders that have an open operation, and no message in custody. */
  readonly openOutsideCustody: readonly string[];
}

/** The lists hold ids of orders, each at most once. */
export interface Tally {
  /** It lacks an effect. If its message is still held somewhere, that counts as unsettled too. */
  readonly lost: readonly string[];
  /** It has an effect more often than it was ordered. */
  readonly doubled: readonly string[];
  /** It took effect after a later order of its customer. */
  readonly outOfOrder: readonly string[];
  /** It has an open operation, and no message anywhere. This is known only once the broker is empty. */
  readonly unheld: readonly string[];
  readonly unsettled: number;
}

type Sent = Pick<Order, 'id' | 'type' | 'customer'>;

/** Compares what was sent, in the order sent, with what came of it. */
export function tally(sent: readonly Sent[], { logs, atBroker, inCustody, openOutsideCustody }: Observation): Tally {
  const awaited = new Map(
    sent.flatMap(({ id, type, customer }, place) =>
      effectsOf[type].map((kind) => [`${kind} ${id}`, { id, customer, place }]),
    ),
  );
  const doubled = new Set<string>();
  const outOfOrder = new Set<string>();
  for (const log of logs) {
    const furthest = new Map<string, number>();
    for (const { kind, id } of log) {
      const order = awaited.get(`${kind} ${id}`);
      awaited.delete(`${kind} ${id}`);
      if (!order) doubled.add(id);
      else if (order.place < (furthest.get(order.customer) ?? 0)) outOfOrder.add(id);
      else furthest.set(order.customer, order.place);
    }
  }
  return {
    lost: [...new Set([...awaited.values()].map(({ id }) => id))],
    doubled: [...doubled],
    outOfOrder: [...outOfOrder],
    unheld: atBroker === 0 ? openOutsideCustody : [],
    unsettled: atBroker + inCustody,
  };
}
