/** Global, since a worker's file may load another copy of this package than the command's. */
const ON_RUN = Symbol.for('quittance.onRun');

/** Has `onRun` called in place of any worker's `run`, until the returned function is called. */
export function interceptRuns(onRun: () => void): () => void {
  Reflect.set(globalThis, ON_RUN, onRun);
  return (): void => void Reflect.deleteProperty(globalThis, ON_RUN);
}

/** Says whether a command is loading this file, and if so tells it that the file means to run a worker. */
export function isRunIntercepted(): boolean {
  const onRun: (() => void) | undefined = Reflect.get(globalThis, ON_RUN);
  onRun?.();
  return onRun !== undefined;
}
