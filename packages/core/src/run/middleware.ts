import { asAnswer } from '../handler/answers.ts';
import type { HandlerCall, Middleware } from '../handler/middleware.ts';
import { asSkip } from '../handler/skipped.ts';

/**
 * Runs a handler's function inside its middleware, the first outermost. The result is always the function's own.
 * `onIgnored` gets what a middleware throws once a provider is being asked, since that answer must not be lost.
 */
export function throughMiddleware(
  middleware: readonly Middleware[],
  call: HandlerCall,
  own: () => Promise<unknown>,
  onIgnored: (error: unknown) => void,
): Promise<unknown> {
  const { name, context } = call;
  const asksProvider = name === 'attempt' || name === 'lookup';
  let running: Promise<unknown> | undefined;
  let isOver = false;

  return new Promise((resolve, reject) => {
    async function enter(index: number): Promise<unknown> {
      if (isOver) throw new Error('A middleware called next() after the call had failed.');
      const layer = middleware[index];
      if (!layer) return detached(await begin());
      let inner: Promise<unknown> | undefined;
      await layer(call, () => {
        inner ??= handled(enter(index + 1));
        return inner;
      });
      if (!inner) throw new Error(`A middleware returned without calling next(), so ${name} did not run.`);
      // What failed further in counts even if this layer swallowed it, or did not wait for it.
      return inner;
    }

    function begin(): Promise<unknown> {
      // A middleware may have taken longer than the attempt had.
      context.signal.throwIfAborted();
      running = own();
      // A provider's answer is recorded at once, so that a middleware which then hangs cannot leave it in doubt.
      if (asksProvider) running.then(resolve, () => {});
      return running;
    }

    async function afterFailure(error: unknown): Promise<unknown> {
      isOver = true;
      if (!(asksProvider && running) && !asAnswer(error)) throw error;
      // What the function itself threw is thrown again here.
      const result = await running;
      if (!(asksProvider && running)) throw new Error('A middleware cannot give an answer.');
      onIgnored(error);
      return result;
    }

    enter(0)
      .then(() => running, afterFailure)
      .then(resolve, reject);
  });
}

/** A middleware that does not await `next` must not end the process. */
function handled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

/** Middleware gets a copy of an answer, without its `data`, so that it can change no part of what is recorded. */
function detached(result: unknown): unknown {
  return asAnswer(result) || asSkip(result) ? { ...(result as object), data: undefined } : result;
}
