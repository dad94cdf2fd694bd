import { admissionOf, type Operation } from '../delivery/operation.ts';
import { RefusedStatement } from '../errors.ts';
import type { Services } from '../ledger/services.ts';
import type { Admitted, ReservationRequest } from '../ports/ledger/store.ts';

const UNDER_FORMER_NAME: Admitted = { snapshot: undefined, behindCustody: false, gap: 'former-name' };

/** A delivery's arrival on its way to the ledger, with a request for the operation if that is new. */
export interface Admitting {
  readonly request: ReservationRequest;
  /** When it was sent: a lease that it brings began, and its snapshot was read, no earlier. */
  readonly askedAt: number;
  readonly admitted: Promise<Admitted | RefusedStatement>;
}

/** `ahead` says that the delivery has no handler slot yet. */
export function admit(
  operation: Operation,
  owner: string,
  ahead: boolean,
  { ledger, runtime }: Pick<Services, 'ledger' | 'runtime'>,
): Admitting {
  const { inFlight, identity, formerNames } = operation;
  const admission = admissionOf(operation, owner, ahead);
  const { request } = admission;
  const askedAt = runtime.now();
  const doneIn = admission.waivesGap ? undefined : inFlight.row?.doneIn;
  if (doneIn && formerNames.some(({ workflow }) => doneIn.includes(workflow))) {
    return { request, askedAt, admitted: Promise.resolve(UNDER_FORMER_NAME) };
  }
  const admitted = ledger.admissions.add(admission);
  inFlight.admission = admitted.then(
    (answer) => {
      if (answer instanceof RefusedStatement || !answer.snapshot) return;
      inFlight.noteAdmission(answer.snapshot.operationId, identity);
    },
    // Whoever awaits `admitted` meets the error, however much later that is.
    () => {},
  );
  return { request, askedAt, admitted };
}

/** Ends a reservation that was made ahead of a slot and will not be used. It spends no attempt. */
export async function giveBack(
  { inFlight }: Operation,
  { request: { owner }, admitted }: Admitting,
  { ledger }: Pick<Services, 'ledger'>,
): Promise<void> {
  const answer = await admitted;
  if (answer instanceof RefusedStatement || answer.snapshot?.owner !== owner) return;
  const { operationId, identity, fence } = answer.snapshot;
  const reason = 'It was reserved ahead of a handler slot, and given back before its handler started.';
  // If this is refused, the reservation runs out instead.
  await ledger.releases.add({
    reservation: { operationId, identity, fence, owner },
    failure: { kind: 'interrupted', reason, delayMs: 0, blameless: true },
    message: inFlight.row ? undefined : inFlight.delivery,
  });
}
