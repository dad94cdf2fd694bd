import { createHook } from 'node:async_hooks';
import type { Vitals } from '../workers/protocol.ts';

/**
 * Starts counting this process's timers and sockets, and returns a function that reads those that survive a full
 * collection, with the heap's size. `process.getActiveResourcesInfo` would miss those that are unreferenced, as idle
 * connections are, and a `destroy` hook would slow every promise down.
 */
export function watchProcess(): () => Omit<Vitals, 'handled'> {
  const { gc } = globalThis;
  if (!gc) throw new Error('Measuring the heap needs --expose-gc.');
  const timers = new Set<WeakRef<object>>();
  const sockets = new Set<WeakRef<object>>();
  createHook({
    init(_id, type, _trigger, resource): void {
      if (type === 'Timeout') timers.add(new WeakRef(resource));
      if (type === 'TCPWRAP') sockets.add(new WeakRef(resource));
    },
  }).enable();

  return () => {
    gc();
    return {
      heapMb: process.memoryUsage().heapUsed / 2 ** 20,
      timers: survivors(timers),
      connections: survivors(sockets),
    };
  };
}

function survivors(references: Set<WeakRef<object>>): number {
  for (const reference of references) {
    const resource = reference.deref();
    // A timer that has ended can still be reachable.
    if (!resource || Reflect.get(resource, '_destroyed')) references.delete(reference);
  }
  return references.size;
}
