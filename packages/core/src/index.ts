export type { ConsumerOptions } from './config/consumer.ts';
export type { WorkerOptions } from './config/worker.ts';
export type { Codec } from './decode/codec.ts';
export { type JsonCodec, jsonCodec } from './decode/json/codec.ts';
export type { JsonCodecOptions } from './decode/json/dialect.ts';
export type { Diagnosis } from './doctor/diagnose.ts';
export { type ErrorCode, PermanentError, QuittanceError } from './errors.ts';
export { ambientTransaction, currentTransaction } from './handler/ambient.ts';
export {
  type Absent,
  absent,
  type Confirmed,
  confirmed,
  type Handled,
  handled,
  type NotApplied,
  notApplied,
  type Pending,
  pending,
  type RetryLater,
  retryLater,
} from './handler/answers.ts';
export type { HandlerContext, TransactionalContext } from './handler/context.ts';
export { type Driver, type DriverDefinition, defineDriver } from './handler/driver.ts';
export type { DriverClient } from './handler/driver-client.ts';
export { type ExternalContext, type ExternalHandler, type ExternalOptions, external } from './handler/external.ts';
export type { Handler } from './handler/handler.ts';
export type { Route } from './handler/handler-option.ts';
export type { HandlerCall, Middleware } from './handler/middleware.ts';
export { ifNeverSent } from './handler/never-sent.ts';
export type { Failure } from './handler/on-failure.ts';
export { type ReproducibleHandler, type ReproducibleOptions, reproducible } from './handler/reproducible.ts';
export { route } from './handler/route.ts';
export type { BatchContext, BatchMember, WritesContext } from './handler/shared-commit.ts';
export { type Skipped, skipped } from './handler/skipped.ts';
export {
  type TransactionalHandler,
  type TransactionalOptions,
  transactional,
} from './handler/transactional.ts';
export type { WorkerEvents } from './observe/events.ts';
export type { Health, ShardHealth } from './observe/health.ts';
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
  SourceLag,
  Subscription,
} from './ports/broker/source.ts';
export type { DeliveryInfo } from './ports/delivery-info.ts';
export type { Duration } from './ports/duration.ts';
export type { CustodyEntry, Evidence } from './ports/ledger/evidence.ts';
export type { FailureGroup, Failures, Preview } from './ports/ledger/failures.ts';
export type { Ledger } from './ports/ledger/ledger.ts';
export type { OperationState } from './ports/ledger/operation.ts';
export type { Outbox, OutboxMessage } from './ports/ledger/outbox.ts';
export type { CustodyFilter, Incident, OperationSummary, Status } from './ports/ledger/overview.ts';
export type { SearchResult } from './ports/ledger/search.ts';
export type { Statement, Transaction } from './ports/ledger/transaction.ts';
export type { Logger } from './ports/logger.ts';
export type { StopReport } from './worker/running-worker.ts';
export { createWorker, type Worker } from './worker/worker.ts';
