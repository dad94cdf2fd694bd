import type { Origin } from '../delivery/in-flight.ts';
import type { Supply } from '../intake/intake.ts';
import type { KeyOrder } from '../intake/key-order.ts';
import type { SettleFeed } from '../settle/settle.ts';

/** One of a consumer's two supplies of deliveries, the broker or custody, with what orders, renews and settles them. */
export interface Feed extends Supply, Origin, SettleFeed {
  /** Each feed has its own. Order between the two is kept by the ledger, which sees both. */
  readonly order: KeyOrder;
}
