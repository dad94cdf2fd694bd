import type { CallName } from '../crash/call-name.ts';
import type { Boundary } from '../simulation/faulty-process.ts';

/** A boundary that the run without faults passed. */
export interface Moment extends Boundary {
  /** The handler whose turn it was. */
  readonly workflow: string | undefined;
}

/** The one thing that goes wrong in a sequence. */
export interface Mishap {
  readonly kind: 'crash' | 'freeze' | 'redelivery';
  readonly at: Moment;
}

/** The calls around which a mishap can strike. The rest are polls and renewals, which change nothing for a handler. */
const CALL_WORDS: Readonly<Partial<Record<CallName, string>>> = {
  'ledger.admit': 'reserving the operation',
  'ledger.reserve': 'reserving the operation again',
  'ledger.release': 'recording a failed attempt',
  'ledger.recordSettlements': 'recording what the broker answered',
  'tx.query': 'a statement through tx',
  'tx.write': 'the statements that writes returned',
  'tx.complete': 'completing a call',
  'tx.commit': 'the commit',
  'calls.recordIntent': 'recording the intent to call the provider',
  'calls.recordResult': "recording the provider's answer",
  'source.settle': 'settling the message with the broker',
  'custody.store': 'storing the message in custody',
  'custody.giveBack': 'leaving the message in custody',
  'custody.remove': 'removing the message from custody',
  'outbox.claim': 'claiming what is in the outbox',
  'publisher.publish': 'publishing from the outbox',
  'outbox.settle': 'recording a publication',
};
const RESERVATION_CALLS: readonly CallName[] = ['ledger.admit', 'ledger.reserve', 'ledger.release'];

export function canBeStruck({ call }: Boundary): boolean {
  return call in CALL_WORDS;
}

/** Crashes come first, since they make the shortest stories. */
export function mishapsAt(moments: readonly Moment[]): Mishap[] {
  return (['crash', 'freeze', 'redelivery'] as const).flatMap((kind) => moments.map((at) => ({ kind, at })));
}

/** Such as `just before the commit`. */
export function describeMoment({ call, side, nth }: Boundary): string {
  return `just ${side} ${call === 'tx.query' ? `statement ${nth} through tx` : CALL_WORDS[call]}`;
}

/** Such as `a crash just before the commit (record-order)`. */
export function describeMishap({ kind, at }: Mishap): string {
  const ofOneHandler = RESERVATION_CALLS.includes(at.call) || /^(tx|calls)\./.test(at.call);
  const whose = at.workflow !== undefined && ofOneHandler ? ` (${at.workflow})` : '';
  return `a ${kind} ${describeMoment(at)}${whose}`;
}
