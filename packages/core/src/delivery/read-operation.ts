import { hash } from 'node:crypto';
import { bytesOf, type Content } from '../decode/content.ts';
import { Refusal } from '../decode/refusal.ts';
import { messageOf } from '../errors.ts';
import { knownFingerprints } from '../identify/fingerprint.ts';
import { type Identified, identify } from '../identify/identify.ts';
import type { Services } from '../ledger/services.ts';
import { type Fingerprint, type Identity, isSameOperation } from '../ports/ledger/operation.ts';
import { storable } from '../privacy/text.ts';
import { andThen, type MaybePromise } from '../time/maybe-promise.ts';
import { withDeadline } from '../time/waiting.ts';
import type { InFlight } from './in-flight.ts';
import type { Operation } from './operation.ts';
import { hintFor, payloadFor, type ReadParts } from './read-payload.ts';
import type { Step } from './step.ts';

type Parts = ReadParts & Pick<Services, 'ledger'>;

/**
 * Reads one handler's operation from the message's bytes. Each attempt gets its own reading, because a handler may
 * change the payload that it is given. A refusal's reason is fit to store.
 */
export function readOperation(inFlight: InFlight, step: Step, parts: Parts): MaybePromise<Operation | Refusal> {
  return andThen(payloadFor(step.handler, inFlight, parts), (read) =>
    read instanceof Refusal ? read : operationIn(read.value, inFlight, step, parts),
  );
}

function operationIn(
  decoded: unknown,
  inFlight: InFlight,
  step: Step,
  parts: Parts,
): MaybePromise<Operation | Refusal> {
  const { policy } = step.handler;
  // Taken before a schema can change the payload.
  const separately =
    inFlight.row?.separateIn.includes(policy.workflow) && knownFingerprints(policy.fingerprint, decoded);
  let identifying = identify(policy, decoded, inFlight.info);
  if (identifying instanceof Promise) {
    identifying = withDeadline(parts.runtime, policy.lease.stallAfterMs, 'The schema', identifying).catch(
      (error) => new Refusal('invalid', messageOf(error)),
    );
  }
  return andThen(identifying, (identified): MaybePromise<Operation | Refusal> => {
    if (identified instanceof Refusal) {
      const safe = inFlight.redactor.reason(`${policy.workflow}: ${identified.reason}`, {
        decoded,
        redact: policy.redact,
      });
      const hint = hintFor(decoded, parts);
      return new Refusal(identified.cause, hint ? storable(`${hint} ${safe}`) : safe);
    }
    const operation = operationOf(identified, inFlight, step);
    if (!separately) return operation;
    return identityApart(operation.identity, separately, inFlight, parts).then((identity) => ({
      ...operation,
      identity,
    }));
  });
}

/** Field by field, since a spread of two objects is many times slower. */
function operationOf(
  { identity, fingerprint, payload, occurredAt, messageVersion }: Identified,
  inFlight: InFlight,
  { handler, contract, formerNames, throttle }: Step,
): Operation {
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
  return {
    ...identity,
    key: await ledger.writeUnlessRefused((store) => store.separateKey(identity, fingerprints, proposed)),
  };
}

/** Whether `apart` is what a separate run of a payload under `identity` is named. */
export function isApartFrom(apart: Identity, identity: Identity): boolean {
  return isSameOperation({ ...apart, key: apart.key.replace(/#[\da-f]{16}$/, '') }, identity);
}
