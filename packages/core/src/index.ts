export type { Codec } from './decode/codec.ts';
export type { Diagnosis } from './doctor/diagnose.ts';
export { type ErrorCode, PermanentError, QuittanceError } from './errors.ts';
export { type Absent, absent, type Confirmed, confirmed, type NotApplied, notApplied } from './external/answers.ts';
export type { DeliveryInfo, HandlerContext } from './handler/context.ts';
export type { Driver } from './handler/driver.ts';
export { type ExternalContext, type ExternalHandler, type ExternalOptions, external } from './handler/external.ts';
export type { Handler } from './handler/handler.ts';
export type { Route } from './handler/handler-option.ts';
export { type ReproducibleHandler, type ReproducibleOptions, reproducible } from './handler/reproducible.ts';
export { route } from './handler/route.ts';
export type { BatchContext, BatchMember, WritesContext } from './handler/shared-commit.ts';
export { type Skipped, skipped } from './handler/skipped.ts';
export {
  type TransactionalContext,
  type TransactionalHandler,
  type TransactionalOptions,
  transactional,
} from './handler/transactional.ts';
export type { WorkerEvents } from './observe/events.ts';
export type { Health } from './observe/health.ts';
export type { Duration } from './options/duration.ts';
export { createOutbox, type ServiceOutbox } from './outbox/create-outbox.ts';
export type { Delivery, Header, Message } from './ports/broker/delivery.ts';
export type { OutgoingMessage, Publisher, PublishResult } from './ports/broker/publisher.ts';
export type { BrokerFacts, ScopeLabel } from './ports/broker/scope.ts';
export type {
  AckResult,
  LeaseResult,
  Settlement,
  SettlementResult,
  Source,
  Subscription,
} from './ports/broker/source.ts';
export type { CustodyEntry, Evidence } from './ports/ledger/evidence.ts';
export type { Ledger } from './ports/ledger/ledger.ts';
export type { Outbox, OutboxMessage } from './ports/ledger/outbox.ts';
export type { CustodyFilter, OperationSummary, Status } from './ports/ledger/overview.ts';
export type { OperationState } from './ports/ledger/standing.ts';
export type { Statement, Transaction } from './ports/ledger/transaction.ts';
export type { Logger } from './ports/logger.ts';
export type { ConsumerOptions } from './worker/consumer-options.ts';
export type { WorkerOptions } from './worker/options.ts';
export type { StopReport } from './worker/shift.ts';
export { createWorker, type Worker } from './worker/worker.ts';
