// What the other packages of this workspace may import. `index.ts` is what users see.

export type { ConsumerOptions } from './config/consumer.ts';
export { namesInLedger } from './config/known-names.ts';
export type { WorkerOptions } from './config/worker.ts';
export { CAUSE_HEADER } from './custody/dead-letter.ts';
export { deliveryInfo, headersWithId, ID_HEADER, idOf, sizeOf } from './decode/delivery-info.ts';
export { dialectOf } from './decode/json/codec.ts';
export { decodeJson } from './decode/json/read.ts';
export { Refusal } from './decode/refusal.ts';
export { parseTime } from './decode/time.ts';
export type { Diagnosis } from './doctor/diagnose.ts';
export * from './errors.ts';
export { ADVICE } from './explain/advice.ts';
export { type Answer, answerOf, type Related, relatedOf } from './explain/answer.ts';
export * from './explain/decisions.ts';
export { explain } from './explain/explain.ts';
export { type Findings, MATCHED_BY, NO_RECORD, readFindings, TRACES } from './explain/findings.ts';
export { firstMessageOf } from './explain/first-message.ts';
export { LEFT_OUT } from './explain/left-out.ts';
export * from './explain/missing-shards.ts';
export { openCall } from './explain/reading.ts';
export { sharedEffectWarning } from './explain/shared-effect.ts';
export { type Context, readSituation } from './explain/situation.ts';
export { statementOf } from './explain/statement.ts';
export { type Holder, momentsOf } from './explain/timeline.ts';
export { ago, nameOf, RELATIONS } from './explain/words.ts';
export { ambientTransaction, currentTransaction } from './handler/ambient.ts';
export { effectIdFlaw } from './handler/answers.ts';
export { completionOf } from './handler/completion.ts';
export { type Driver, defineDriver } from './handler/driver.ts';
export type { DriverClient } from './handler/driver-client.ts';
export type { Handler } from './handler/handler.ts';
export { handlersIn, mapHandlers } from './handler/handler-option.ts';
export type { Middleware } from './handler/middleware.ts';
export { lagOf } from './observe/lag.ts';
export {
  checkChoice,
  checkCount,
  checkFlag,
  checkFunction,
  checkKeys,
  checkSyncFunction,
  checkText,
  invalidOption,
  kindOf,
} from './options/check.ts';
export { formatDuration, parseDuration } from './options/duration.ts';
export * from './ports/broker/delivery.ts';
export { groupBy } from './ports/broker/group-by.ts';
export * from './ports/broker/publisher.ts';
export * from './ports/broker/scope.ts';
export * from './ports/broker/source.ts';
export type { Duration } from './ports/duration.ts';
export * from './ports/ledger/activity.ts';
export * from './ports/ledger/arrival.ts';
export * from './ports/ledger/calls.ts';
export * from './ports/ledger/contract.ts';
export * from './ports/ledger/correcting.ts';
export * from './ports/ledger/coverage.ts';
export * from './ports/ledger/custody.ts';
export * from './ports/ledger/evidence.ts';
export * from './ports/ledger/failures.ts';
export * from './ports/ledger/intervention.ts';
export { issueReceipt } from './ports/ledger/issue-receipt.ts';
export * from './ports/ledger/keys.ts';
export * from './ports/ledger/ledger.ts';
export * from './ports/ledger/operating.ts';
export * from './ports/ledger/operation.ts';
export * from './ports/ledger/outbox.ts';
export * from './ports/ledger/overview.ts';
export * from './ports/ledger/retention.ts';
export * from './ports/ledger/returning.ts';
export * from './ports/ledger/search.ts';
export * from './ports/ledger/sharding.ts';
export * from './ports/ledger/store.ts';
export * from './ports/ledger/transaction.ts';
export * from './ports/logger.ts';
export * from './ports/runtime.ts';
export * from './ports/weak-link.ts';
export { printable, quoted } from './privacy/printable.ts';
export { safeReason } from './privacy/reason.ts';
export { storable, textFlaw } from './privacy/text.ts';
export { pruneAll } from './retention/prune-all.ts';
export { Notifier } from './time/notifier.ts';
export { tryAgain } from './time/try-again.ts';
export { sleep, unlessAborted, waitAtMost, withDeadline } from './time/waiting.ts';
export { interceptRuns } from './worker/loading.ts';
export { createWorker, type Worker } from './worker/worker.ts';
