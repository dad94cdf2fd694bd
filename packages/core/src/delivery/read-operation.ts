import { hash } from 'node:crypto';
import { bytesOf, type Content } from '../decode/envelopes/envelope.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import { type Identified, identify } from '../identify/identify.ts';
import type { Identity } from '../ports/ledger/operation.ts';
import { safeReason } from '../privacy/reason.ts';
import { withDeadline } from '../time/waiting.ts';
import type { InFlight } from './in-flight.ts';
import type { Operation } from './operation.ts';
import { type ReadParts, readPayload } from './read-payload.ts';
import type { Step } from './step.ts';

/**
 * Reads one handler's operation from the message's bytes. Each attempt gets its own reading, because a handler may
 * change the payload that it is given. A refusal's reason is fit to store.
 */
export async function readOperation(
  inFlight: InFlight,
  { handler, contract, throttle }: Step,
  parts: ReadParts,
): Promise<Operation | Refusal> {
  const { policy } = handler;
  const decoding = policy.ignoresBody ? { value: undefined } : readPayload(inFlight, parts);
  const read = decoding instanceof Promise ? await decoding : decoding;
  if (read instanceof Refusal) return read;
  const decoded = read.value;

  let identifying: Promise<Identified | Refusal> = identify(policy, decoded, inFlight.info);
  if (policy.schema) {
    identifying = withDeadline(parts.runtime, policy.lease.stallAfterMs, 'The schema', identifying).catch(
      (error) => new Refusal('invalid', messageOf(error)),
    );
  }
  const identified = await identifying;
  if (!(identified instanceof Refusal)) {
    const { fingerprint, payload, occurredAt, messageVersion } = identified;
    const separate = inFlight.row?.separateIn.includes(policy.workflow);
    const identity = separate ? identityApart(identified.identity, inFlight.content as Content) : identified.identity;
    return {
      identity,
      fingerprint,
      payload,
      occurredAt,
      messageVersion,
      inFlight,
      handler,
      contract,
      throttle,
      decoded,
    };
  }
  const reason = `${policy.workflow}: ${identified.reason}`;
  return new Refusal(identified.cause, safeReason(reason, { decoded, delivery: inFlight.info, redact: policy.redact }));
}

/**
 * Taken from the bytes, and so the same for every copy and under every version of the fingerprint: another key would
 * be another effect. It may never change.
 */
function identityApart(identity: Identity, content: Content): Identity {
  return { ...identity, key: `${identity.key}#${hash('sha256', bytesOf(content) ?? '').slice(0, 16)}` };
}
