import { hash } from 'node:crypto';
import type { Message } from '../broker/delivery.ts';
import type { CustodyRef } from './custody.ts';
import type { Intervention } from './intervention.ts';

// A person corrects a dead letter by giving its row a draft: an edited body, or a conflicting message. Only the deployed
// code can say which operations a draft asks for, so a worker reads it, and runs nothing. The ledger then either puts
// the draft in the message's place, or refuses it and leaves the message as it was.

export const MOST_EDIT_BYTES: number = 10 * 1024 * 1024;

export interface Edit extends Intervention {
  readonly body: Uint8Array;
  /** The `version` that the person started from. The edit is refused if the message has changed since. */
  readonly basedOn?: string | undefined;
}

/** Tells a repeat of an edit from another one, in the record of decisions. */
export function digestOf(body: Uint8Array): string {
  return hash('sha256', body);
}

export interface Draft extends Intervention {
  readonly at: Date;
  /** The conflicting message that it is a copy of. Absent for an edit. */
  readonly from: string | undefined;
  /** Why it was not applied. Absent while it waits for a worker. */
  readonly refusal: string | undefined;
}

/** What a person can do to correct a message. It holds nothing of the body. */
export interface Correction {
  /** A hash of the message's id, headers and body. */
  readonly version: string;
  /** Why it cannot be edited. Absent if it can. */
  readonly notEditable: string | undefined;
  /** Why it cannot take the place of the operation whose key it shares. Absent if it can. */
  readonly notReplacing: string | undefined;
  readonly draft: Draft | undefined;
}

/** `edit` and `replace` reject with `NOT_FOUND` or `NOT_CORRECTABLE`. One that resolves may still be refused later. */
export interface Correcting {
  correctionOf(row: CustodyRef): Promise<Correction | undefined>;
  /** The edit of a message that waits for a worker, or was refused. */
  draftOf(row: CustodyRef): Promise<Message | undefined>;
  /** Drafts another body for a dead letter. */
  edit(row: CustodyRef, edit: Edit): Promise<void>;
  /** Drafts a conflicting message in place of a failure, and resolves to the row that has the draft. */
  replace(conflict: CustodyRef, intervention: Intervention): Promise<CustodyRef>;
}
