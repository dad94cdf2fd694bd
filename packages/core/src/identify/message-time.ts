import { Refusal } from '../decode/refusal.ts';
import { parseTime } from '../decode/time.ts';
import { messageOf } from '../errors.ts';
import type { HandlerPolicy } from '../handler/policy.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';

/** The message's own time. One that two workers could read differently is refused, never guessed. */
export function readTime(
  read: NonNullable<HandlerPolicy['occurredAt']>,
  payload: unknown,
  delivery: DeliveryInfo,
): Date | Refusal {
  let value: unknown;
  try {
    value = read(payload, delivery);
  } catch (error) {
    return new Refusal('invalid', `The occurredAt function threw: ${messageOf(error)}`);
  }
  return parseTime(value);
}
