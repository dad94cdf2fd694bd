import { hash } from 'node:crypto';
import { bytesOf, type Content } from '../decode/content.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import { knownFingerprints } from '../identify/fingerprint.ts';
import { type Identified, identify } from '../identify/identify.ts';
import type { Services } from '../ledger/services.ts';
import { type Fingerprint, type Identity, isSameOperation } from '../ports/ledger/operation.ts';
import { storable } from '../privacy/text.ts';
import { withDeadline } from '../time/waiting.ts';
import type { InFlight } from './in-flight.ts';
import type { Operation } from './operation.ts';
import { hintFor, type ReadParts, readPayload } from './read-payload.ts';
import type { Step } from './step.ts';

/**
 * Reads one handler's operation from the message's bytes. Each attempt gets its own reading, because a handler may
 * change the payload that it is given. A refusal's reason is fit to store.
 */
export async function readOperation(
  inFlight: InFlight,
  { handler, contract, formerNames, throttle }: Step,
  parts: ReadParts & Pick<Services, 'ledger'>,
): Promise<Operation | Refusal> {
  const { policy } = handler;
  const decoding = policy.ignoresBody ? { value: undefined } : readPayload(inFlight, parts);
  const read = decoding instanceof Promise ? await decoding : decoding;
  if (read instanceof Refusal) return read;
  const decoded = read.value;

  // Taken before a schema can change the payload.
  const separately =
    inFlight.row?.separateIn.includes(policy.workflow) && knownFingerprints(policy.fingerprint, decoded);
  let identifying: Promise<Identified | Refusal> = identify(policy, decoded, inFlight.info);
  if (policy.schema) {
    identifying = withDeadline(parts.runtime, policy.lease.stallAfterMs, 'The schema', identifying).catch(
      (error) => new Refusal('invalid', messageOf(error)),
    );
  }
  const identified = await identifying;
  if (!(identified instanceof Refusal)) {
    const { fingerprint, payload, occurredAt, messageVersion } = identified;
    const identity = separately
      ? await identityApart(identified.identity, separately, inFlight, parts)
      : identified.identity;
    return {
      identity,
      fingerprint,
      payload,
      occurredAt,
      messageVersion,
      inFlight,
      handler,
      contract,
      formerNames,
      throttle,
    };
  }
  const reason = `${policy.workflow}: ${identified.reason}`;
  const safe = inFlight.redactor.reason(reason, { decoded, redact: policy.redact });
  const hint = hintFor(decoded, parts);
  return new Refusal(identified.cause, hint ? storable(`${hint} ${safe}`) : safe);
}

/**
 * The first copy of a conflicting payload proposes a key from its bytes, whose form may never change. The ledger gives
 * that key to every copy with the same fingerprint, since another key would be another effect.
 */
async function identityApart(
  identity: Identity,
  fingerprints: readonly Fingerprint[],
  { content }: InFlight,
  { ledger }: Pick<Services, 'ledger'>,
): Promise<Identity> {
  const proposed = `${identity.key}#${hash('sha256', bytesOf(content as Content) ?? '').slice(0, 16)}`;
  return { ...identity, key: await ledger.write((store) => store.separateKey(identity, fingerprints, proposed)) };
}

/** Whether `apart` is what a separate run of a payload under `identity` is named. */
export function isApartFrom(apart: Identity, identity: Identity): boolean {
  return isSameOperation({ ...apart, key: apart.key.replace(/#[\da-f]{16}$/, '') }, identity);
}
