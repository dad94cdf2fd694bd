import { z } from 'zod';

export const Order = z.object({
  id: z.string(),
  product: z.string(),
  cents: z.int().positive(),
  customer: z.string(),
  paymentMethod: z.string(),
});

/** Its id is the order's. */
export const RefundRequest = z.object({ id: z.string(), payment: z.string() });

/** A payment that another system made has no such metadata. */
const metadata = z.object({ order: z.string().optional(), idempotencyKey: z.string().optional() });

export const PaymentEvent = z.object({
  id: z.string(),
  data: z.object({ object: z.object({ id: z.string(), status: z.string(), metadata }) }),
});
