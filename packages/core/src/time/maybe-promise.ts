/** For steps that usually finish at once and run for every message, where a promise would cost more than the step. */
export type MaybePromise<T> = T | Promise<T>;

/** Like `then`, but it calls `next` at once where there is nothing to wait for. */
export function andThen<T, Result>(
  value: MaybePromise<T>,
  next: (value: T) => MaybePromise<Result>,
): MaybePromise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}
