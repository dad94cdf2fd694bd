import { z } from 'zod';

export const OrderPlaced = z.object({ id: z.string(), product: z.string(), quantity: z.number().int().positive() });
export type OrderPlaced = z.infer<typeof OrderPlaced>;
