import {
  type Admission,
  type CustodyEntry,
  type DeliveryEvidence,
  type Evidence,
  type Identity,
  invalidOption,
} from '@quittance/core';
import type { Sandbox } from './sandbox.ts';

/** What has become of a message so far. */
export interface MessageOutcome {
  readonly messageId: string;
  /**
   * How its latest delivery ended. Only `acked` claims success. `compensated` is a failure that `onFailure` handled,
   * `handed-over` is into custody, `released` is back to the broker for a retry, and `unsettled` means that it has not
   * ended: the message waits for a retry, or for its turn.
   */
  readonly settlement: 'acked' | 'compensated' | 'handed-over' | 'released' | 'unsettled';
  /** Of its operation; in a list, of the last that it has reached. Absent if it has reached none, as when invalid. */
  readonly evidence: Evidence | undefined;
  /** Its entry while it is in custody. One with no `dueAt` waits for a person. */
  readonly custody: CustodyEntry | undefined;
}

/** Follows each message that was sent to its operations, and reads the rest from the ledger. */
export class Outcomes {
  readonly #ledger: Sandbox['ledger'];
  readonly #latest = new Map<string, { readonly identity: Identity; readonly arrivalId: string } | undefined>();

  constructor(ledger: Sandbox['ledger']) {
    this.#ledger = ledger;
  }

  sent(messageId: string): void {
    this.#latest.set(messageId, undefined);
  }

  admitted({ identity, arrival }: Admission): void {
    if (arrival.messageId !== undefined) this.#latest.set(arrival.messageId, { identity, arrivalId: arrival.id });
  }

  async of(messageId: string): Promise<MessageOutcome> {
    if (!this.#latest.has(messageId)) throw invalidOption('inspect takes the messageId that deliver gave.');
    const latest = this.#latest.get(messageId);
    const evidence = latest && (await this.#ledger.inspect(latest.identity));
    const entries = await this.#ledger.custody({ limit: Number.MAX_SAFE_INTEGER });
    const custody = entries.findLast((entry) => entry.messageId === messageId);

    const delivery = evidence?.deliveries.find(({ id }) => id === latest?.arrivalId);
    return { messageId, settlement: settlementOf(delivery, custody), evidence, custody };
  }
}

function settlementOf(
  delivery: DeliveryEvidence | undefined,
  custody: CustodyEntry | undefined,
): MessageOutcome['settlement'] {
  const disposition = delivery?.settlement?.disposition;
  if (disposition === 'acked' || disposition === 'compensated' || disposition === 'handed-over') return disposition;
  // A message that was refused before it had an operation has no record but its entry.
  if (custody) return 'handed-over';
  return disposition === 'released' ? disposition : 'unsettled';
}
