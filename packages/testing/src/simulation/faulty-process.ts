import type { CallName } from '../crash/call-name.ts';
import { LostCall, SimulatedProcess } from '../crash/simulated-process.ts';
import type { VirtualClock } from './virtual-clock.ts';

/** A moment at which a process can be hit: just before one of its calls leaves, or just after it has taken effect. */
export interface Boundary {
  /** Such as `tx.commit`. */
  readonly call: CallName;
  /** 1 for the process's first call of that name. */
  readonly nth: number;
  readonly side: 'before' | 'after';
}

export type Fault =
  | { readonly kind: 'crash' }
  /** The process runs no code for that long. What it has already sent goes on. */
  | { readonly kind: 'freeze'; readonly ms: number }
  /** Before a call, the request is lost; after it, the reply. The caller gets the same error for either. */
  | { readonly kind: 'lose' }
  /** The request or the reply takes that much longer, so that others overtake it. */
  | { readonly kind: 'delay'; readonly ms: number }
  /** Before a call: the caller gives up at once, and its request still arrives that much later. */
  | { readonly kind: 'straggle'; readonly ms: number };

/** What lies around a process. */
export interface Surroundings {
  readonly clock: VirtualClock;
  /** Asked once at each boundary that a living process reaches. */
  faultAt(boundary: Boundary): Fault | undefined;
  /** How long the next request or reply travels. */
  latencyMs(): number;
}

/** These never reject, by their contract: what goes wrong in them shows in a later call. */
const INFALLIBLE: readonly CallName[] = ['tx.keepAlive', 'tx.rollBack'];

/** Whether a fault is one that can really happen at a boundary. */
export function canStrike(kind: Fault['kind'], { call, side }: Boundary): boolean {
  if (kind === 'lose') return !INFALLIBLE.includes(call);
  // Neither a statement nor an open receive can outlive its connection.
  if (kind === 'straggle') return side === 'before' && !call.startsWith('tx.') && call !== 'source.receive';
  return true;
}

/** A process that can be crashed, frozen or cut off at any boundary. */
export class FaultyProcess extends SimulatedProcess {
  readonly #surroundings: Surroundings;
  readonly #counts = new Map<string, number>();
  /** What waits for the thaw. Absent while it is not frozen. */
  #backlog: Array<() => void> | undefined;

  constructor(surroundings: Surroundings) {
    super();
    this.#surroundings = surroundings;
  }

  get frozen(): boolean {
    return this.alive && this.#backlog !== undefined;
  }

  freeze(ms: number): void {
    if (this.#backlog) return;
    const backlog: Array<() => void> = [];
    const { clock } = this.#surroundings;
    this.#backlog = backlog;
    clock.after(ms, () => {
      this.#backlog = undefined;
      for (const callback of backlog) clock.soon(() => this.enter(callback));
    });
  }

  override enter(callback: () => void): void {
    if (this.#backlog) this.#backlog.push(callback);
    else super.enter(callback);
  }

  override call<T>(call: CallName, send: () => Promise<T>): Promise<T> {
    return new Promise((resolve) => this.enter(() => resolve(this.awaited(this.#roundTrip(call, send)))));
  }

  async #roundTrip<T>(call: CallName, send: () => Promise<T>): Promise<T> {
    const nth = (this.#counts.get(call) ?? 0) + 1;
    this.#counts.set(call, nth);
    const before = this.#strike({ call, nth, side: 'before' });
    if (before?.kind === 'straggle') this.#surroundings.clock.after(before.ms, () => void send().catch(() => {}));
    if (before?.kind === 'lose' || before?.kind === 'straggle') throw new LostCall(call);
    await new Promise<void>((leave) => this.enter(leave));
    await this.#travel(before);

    const [outcome] = await Promise.allSettled([send()]);
    const after = this.#strike({ call, nth, side: 'after' });
    await this.#travel(after);
    if (after?.kind === 'lose') throw new LostCall(call);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  #strike(boundary: Boundary): Fault | undefined {
    const fault = this.alive ? this.#surroundings.faultAt(boundary) : undefined;
    if (fault?.kind === 'crash') void this.kill();
    if (fault?.kind === 'freeze') this.freeze(fault.ms);
    return fault;
  }

  async #travel(fault: Fault | undefined): Promise<void> {
    const ms = this.#surroundings.latencyMs() + (fault?.kind === 'delay' ? fault.ms : 0);
    if (ms > 0) await this.#surroundings.clock.sleep(ms);
  }
}
