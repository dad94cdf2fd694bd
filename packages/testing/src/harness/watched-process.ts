import { type Admission, type Admitted, dialectOf, type Ledger } from '@quittance/core';
import type { Codec, Handler, Middleware } from 'quittance';
import type { CallName } from '../crash/call-name.ts';
import { FaultyProcess, type Surroundings } from '../simulation/faulty-process.ts';
import { type HandlerFunction, intercepted, SCHEMA_FUNCTION } from './handlers.ts';
import type { RunningCode } from './running-code.ts';

/** Something that a worker did. */
export type ProcessEvent =
  | { readonly kind: 'asked'; readonly call: CallName }
  /** The call has taken effect, though the worker may never hear of it. */
  | { readonly kind: 'done'; readonly call: CallName; readonly result: unknown }
  | { readonly kind: 'refused'; readonly call: CallName }
  | { readonly kind: 'admitted'; readonly admission: Admission; readonly admitted: Admitted }
  | ({ readonly kind: 'invoked' } & HandlerFunction);

/** A worker's process that tells of all it does. */
export class WatchedProcess extends FaultyProcess {
  readonly #code: RunningCode;
  readonly #tell: (event: ProcessEvent) => void;

  constructor(surroundings: Surroundings, code: RunningCode, tell: (event: ProcessEvent) => void) {
    super(surroundings);
    this.#code = code;
    this.#tell = tell;
  }

  override call<T>(call: CallName, send: () => Promise<T>): Promise<T> {
    const { caller } = this.#code;
    if (caller && call.startsWith('tx.')) caller.usedTx = true;
    return super.call(call, async () => {
      this.#tell({ kind: 'asked', call });
      try {
        const result = await send();
        if (call === 'ledger.release') this.#code.dropAborted(this);
        this.#tell({ kind: 'done', call, result });
        return result;
      } catch (error) {
        this.#tell({ kind: 'refused', call });
        throw error;
      }
    });
  }

  watchHandler(handler: Handler): Handler {
    return intercepted(handler, (called, args, proceed) => {
      if (called.name !== SCHEMA_FUNCTION) this.#tell({ kind: 'invoked', ...called });
      return this.#code.track(this, called, args, proceed);
    });
  }

  /** Middleware takes real time too, for which the clock must wait. */
  watchMiddleware(middleware: readonly Middleware[] = []): readonly Middleware[] {
    const track: Middleware = ({ workflow, context }, next) =>
      this.#code.track(this, { workflow, name: 'the middleware' }, [context], next);
    return middleware.length === 0 ? [] : [track, ...middleware];
  }

  watchCodec(codec: Codec): Codec {
    // The built-in reader takes no time, and a worker must know it for what it is.
    if (dialectOf(codec)) return codec;
    const called = { workflow: 'the codec', name: 'decode' };
    const { timeout, retryFor } = codec;
    return {
      timeout,
      retryFor,
      decode: (...args): unknown => this.#code.track(this, called, args, () => codec.decode(...args)),
    };
  }

  /** Admissions are the one place that shows which operations a message is. */
  watchLedger(ledger: Ledger): Ledger {
    const store = ledger['~store'];
    const admit = async (admissions: readonly Admission[]): Promise<Admitted[]> => {
      const results = await store.admit(admissions);
      for (const [index, admission] of admissions.entries()) {
        this.#tell({ kind: 'admitted', admission, admitted: results[index] as Admitted });
      }
      return results;
    };
    return { ...ledger, '~store': { ...store, admit } };
  }
}
