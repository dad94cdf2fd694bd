import { VirtualClock } from '../../../testing/src/simulation/virtual-clock.ts';

/** A clock that does not start at zero, and a way to let time pass on it. */
export function virtualTime() {
  const clock = new VirtualClock('leases');
  const start = 1_000_000;
  clock.leap(start);
  return {
    clock,
    start,
    elapsed: () => clock.now() - start,
    /** Fires every timer that is due up to `ms` after the start. */
    async until(ms) {
      while (clock.nextAt <= start + ms) await clock.step();
      clock.leap(start + ms - clock.now());
    },
  };
}
