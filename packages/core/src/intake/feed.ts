import type { DeliveryKeeper } from '../lease/delivery-keeper.ts';
import type { Vitals } from '../observe/vitals.ts';
import type { Subscription } from '../ports/broker/source.ts';
import type { Settler } from '../settle/settler.ts';

/** One of a consumer's two supplies of deliveries, the broker or custody, with what renews and settles them. */
export interface Feed {
  readonly via: 'broker' | 'custody';
  readonly subscription: Subscription;
  /** The hash under which the ledger knows the subscription's scope label. */
  readonly scopeHash: string;
  readonly keeper: DeliveryKeeper;
  readonly settler: Settler;
  readonly vitals: Vitals;
}
