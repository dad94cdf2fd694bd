import { asAnswer } from '../handler/answers.ts';
import type { HandlerCall, Middleware } from '../handler/middleware.ts';
import { asSkip } from '../handler/skipped.ts';

/**
 * Runs a handler's function inside its middleware, the first outermost. The result is always the function's own.
 * `onIgnored` gets what a middleware throws once a provider is being asked, since that answer must not be lost.
 */
export async function throughMiddleware(
  middleware: readonly Middleware[],
  call: HandlerCall,
  own: () => Promise<unknown>,
  onIgnored: (error: unknown) => void,
): Promise<unknown> {
  let running: Promise<unknown> | undefined;
  let isOver = false;
  /** The outermost error, which counts even if a middleware further out swallows it. */
  let failure: { readonly error: unknown } | undefined;

  async function enter(index: number): Promise<unknown> {
    const layer = middleware[index];
    try {
      if (layer) await layer(call, () => handled(enter(index + 1)));
      else if (running || isOver) throw new Error('A middleware called next() twice, or after it had returned.');
      else running = own();
    } catch (error) {
      failure = { error };
    }
    if (failure) throw failure.error;
    if (!running) throw new Error(`A middleware returned without calling next(), so ${call.name} did not run.`);
    return running.then(detached);
  }

  try {
    await enter(0);
  } catch (error) {
    const asksProvider = running !== undefined && (call.name === 'attempt' || call.name === 'lookup');
    if (!asksProvider && !asAnswer(error)) throw error;
    isOver = true;
    // An answer that the function itself threw is thrown again here.
    await running;
    if (!asksProvider) throw new Error('A middleware cannot give an answer.');
    onIgnored(error);
  } finally {
    isOver = true;
  }
  return running;
}

/** A middleware that does not await `next` must not end the process. */
function handled<Result>(promise: Promise<Result>): Promise<Result> {
  promise.catch(() => {});
  return promise;
}

/** Middleware gets a copy of an answer, which it cannot change into another. */
function detached(result: unknown): unknown {
  return asAnswer(result) || asSkip(result) ? { ...(result as object) } : result;
}
