import { hasCode, invalidOption, messageOf, QuittanceError } from '@quittance/core';
import type { Host } from '../endpoint.ts';

/** Why a connection or a link ended. It keeps the condition alone, since a broker's text can quote a message. */
export class Failure extends Error {
  override name = 'Failure';
}

export const NOT_FOUND = 'amqp:not-found';

const NEEDS_SESSIONS = 'the queue requires sessions';

/** Service Bus gives these the condition `amqp:not-allowed`, and only its text tells them apart. */
const KNOWN_TEXTS = [
  [/the SessionId was not set/i, 'The queue requires sessions, so each message needs an orderingKey.'],
  [/requires sessions/i, NEEDS_SESSIONS],
] as const;

export function conditionOf(error: unknown, otherwise: string): string {
  const { condition, code, name, description }: Record<string, unknown> = Object(error);
  if (name === 'ProtocolError') return 'the reply was not AMQP 1.0';
  const known = KNOWN_TEXTS.find(([pattern]) => pattern.test(String(description)));
  if (known) return known[1];
  const found = condition ?? code;
  return typeof found === 'string' && /^[\w.:-]{1,80}$/.test(found) ? found : otherwise;
}

/** The error for a person, naming the setting at fault. `address` is given once the broker has let us in. */
export function explain(error: unknown, { label }: Pick<Host, 'label'>, address?: string): unknown {
  if (!(error instanceof Failure)) return error;
  const reason = error.message;
  const url = `url (${label})`;
  if (reason === NEEDS_SESSIONS) {
    return invalidOption(
      `address (${address}) requires sessions, which quittance/amqp does not support. Give a queue or a subscription ` +
        'that was created without sessions.',
    );
  }
  if (address !== undefined && /not-found|resource-deleted|invalid-field|illegal-state/.test(reason)) {
    const message = `address (${address}) names no queue at ${url}: ${reason}. Create the queue, or correct the address.`;
    return new QuittanceError('SOURCE_NOT_FOUND', message);
  }
  if (address !== undefined && /unauthorized/.test(reason)) {
    const message = `The user may not use address (${address}) at ${url}: ${reason}. Grant the permission.`;
    return new QuittanceError('SOURCE_DENIED', message);
  }
  if (address !== undefined && /not-allowed|entity-disabled|resource-locked/.test(reason)) {
    const message =
      `The broker at ${url} does not allow this use of address (${address}): ${reason}. ` +
      "Check that it is enabled, is not another connection's alone, and for a source is no topic and forwards nothing.";
    return new QuittanceError('SOURCE_DENIED', message);
  }
  if (/resource-limit-exceeded|server-busy/.test(reason)) {
    const message = `The broker at ${url} is at one of its limits: ${reason}. Check its quotas and its load.`;
    return new QuittanceError('SOURCE_UNREACHABLE', message);
  }
  if (/unauthorized|not-allowed/.test(reason)) {
    const message = `The broker at ${url} refused the login: ${reason}. Check username, password and the virtual host.`;
    return new QuittanceError('SOURCE_DENIED', message);
  }
  const suspects = /CERT|SSL|TLS|SIGNATURE/.test(reason)
    ? 'ca, cert, key and servername, and that the port speaks TLS'
    : 'its scheme, host, port and virtual host';
  return new QuittanceError('SOURCE_UNREACHABLE', `No connection to ${url}: ${reason}. Check ${suspects}.`);
}

/** One error for the failures of all hosts. A standby refuses connections as a rule, so any other failure says more. */
export function explainAll(errors: readonly unknown[]): unknown {
  const telling = errors.find((error) => !hasCode(error, 'SOURCE_UNREACHABLE'));
  return telling ?? new QuittanceError('SOURCE_UNREACHABLE', errors.map(messageOf).join(' '));
}
