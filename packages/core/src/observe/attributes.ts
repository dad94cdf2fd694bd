import type { Attributes } from '@opentelemetry/api';
import type { ScopeLabel } from '../ports/broker/scope.ts';

export const INSTRUMENTATION = 'quittance';

/** What OpenTelemetry's messaging conventions ask of a consumer's spans and metrics alike. */
export function consumerAttributes(consumer: string, { system, queue, group, subscription }: ScopeLabel): Attributes {
  return {
    'messaging.system': system ?? 'quittance',
    'messaging.destination.name': queue ?? consumer,
    ...(group !== undefined && { 'messaging.consumer.group.name': group }),
    ...(subscription !== undefined && { 'messaging.destination.subscription.name': subscription }),
    'messaging.operation.name': 'process',
    'messaging.operation.type': 'process',
    'quittance.consumer': consumer,
  };
}

/** The outbox is the messaging system here: which broker lies behind a destination is its publisher's business. */
export function outboxAttributes(destination: string, operation: 'create' | 'send'): Attributes {
  return {
    'messaging.system': 'quittance',
    'messaging.destination.name': destination,
    'messaging.operation.name': operation,
    'messaging.operation.type': operation,
  };
}
