import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import type { VersionPolicy } from '../handler/policy.ts';
import type { DeliveryInfo } from '../ports/delivery-info.ts';

/** The version that a message declares, if its handler accepts it. A refusal never quotes the message. */
export function readVersion(policy: VersionPolicy, decoded: unknown, delivery: DeliveryInfo): string | Refusal {
  let declared: unknown;
  try {
    declared = policy.read(decoded, delivery);
  } catch (error) {
    return new Refusal('unsupported-version', `The accepts.read function threw: ${messageOf(error)}`);
  }
  const isVersion = ['string', 'number', 'bigint'].includes(typeof declared);
  if (isVersion && policy.versions.includes(String(declared))) return String(declared);

  const found = (declared ?? '') === '' ? 'no version' : 'another version';
  const accepted = policy.versions.join(', ');
  return new Refusal('unsupported-version', `The handler accepts ${accepted}, but the message declares ${found}.`);
}
