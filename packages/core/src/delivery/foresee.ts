import { Refusal } from '../decode/refusal.ts';
import { QuittanceError } from '../errors.ts';
import type { Handler } from '../handler/handler.ts';
import type { Route } from '../handler/handler-option.ts';
import { identify } from '../identify/identify.ts';
import type { Delivery } from '../ports/broker/delivery.ts';
import type { FormerName } from '../ports/ledger/operation.ts';
import type { Foreseen } from '../ports/ledger/returning.ts';
import type { Runtime } from '../ports/runtime.ts';
import { withDeadline } from '../time/waiting.ts';
import { InFlight, type Origin } from './in-flight.ts';
import { payloadFor, type ReadParts } from './read-payload.ts';
import { stepsFor } from './route.ts';
import type { Step } from './step.ts';

type Reader = ReadParts['config'] &
  Pick<Origin, 'envelopes' | 'redact'> & {
    readonly name: string;
    readonly handlers: readonly Handler[];
    readonly testHandlers: readonly Handler[];
    formerNamesOf(handler: Handler): readonly FormerName[];
    readonly route: Route | undefined;
  };

/**
 * The operations that a consumer would come to for a message, under their present and former names, without running or
 * recording anything. A handler that would refuse the message has none. It rejects where a later try might read more.
 */
export async function foresee(delivery: Delivery, config: Reader, runtime: Runtime): Promise<Foreseen[]> {
  const { name, envelopes, codec, redact, handlers, testHandlers } = config;
  const origin = { consumer: name, scopeHash: '', countsDeliveries: false, envelopes, codec, attributes: {}, redact };
  const inFlight = new InFlight(delivery, undefined, { ...origin, via: 'custody' }, { runtime, tracing: undefined });
  const stepOf = (handler: Handler): Step => ({
    handler,
    contract: '',
    formerNames: config.formerNamesOf(handler),
    throttle: undefined,
  });
  const parts = { config, runtime, steps: handlers.map(stepOf), testSteps: testHandlers.map(stepOf) };

  const found: Foreseen[] = [];
  const routed = unlessRefused(await stepsFor(inFlight, parts));
  for (const { handler, formerNames } of routed ?? []) {
    const { policy } = handler;
    const decoded = unlessRefused(await payloadFor(handler, inFlight, parts));
    if (!decoded) continue;
    const identifying = Promise.resolve(identify(policy, decoded.value, inFlight.info));
    const read = unlessRefused(await withDeadline(runtime, policy.lease.stallAfterMs, 'The schema', identifying));
    if (!read) continue;
    const { identity, fingerprint, occurredAt } = read;
    const ownTime = occurredAt ?? inFlight.info.occurredAt;
    const asked = { fingerprint, occurredAt, ownTime, callsOutside: handler.kind === 'external' };
    for (const { workflow, tenant } of [{ workflow: identity.workflow, tenant: 'same' } as const, ...formerNames]) {
      const named = { ...identity, workflow, ...(typeof tenant === 'object' && { tenant: tenant.fixed }) };
      found.push({ ...asked, identity: named, anyTenant: tenant === 'any' });
    }
  }
  return found;
}

function unlessRefused<Read>(read: Read | Refusal): Read | undefined {
  if (!(read instanceof Refusal)) return read;
  if (read.cause === 'codec-unavailable') throw new QuittanceError('CODEC_UNAVAILABLE', read.reason);
  return undefined;
}
