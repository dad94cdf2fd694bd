import type { Runtime } from '../ports/runtime.ts';

/** Gives a slot back. Call it once. */
export type FreeSlot = () => void;
export type Grant = (free: FreeSlot) => void;

interface Request {
  readonly group: number | undefined;
  readonly grant: Grant;
  startedAt: number;
}

/** A number of slots, and the requests that hold or await them. It grants none until it is told to `fill`. */
export class Share {
  /** How long a slot has lately been held. Endless until one has been given back. */
  usualMs: number = Number.POSITIVE_INFINITY;
  readonly #limit: number;
  readonly #runtime: Runtime;
  readonly #onChange: () => void;
  readonly #waiting = new Set<Request>();
  readonly #running = new Set<Request>();
  /** How many suspects run, by their group. */
  readonly #groups = new Map<number, number>();
  #suspects = 0;

  constructor(limit: number, runtime: Runtime, onChange: () => void) {
    this.#limit = limit;
    this.#runtime = runtime;
    this.#onChange = onChange;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  get running(): number {
    return this.#running.size;
  }

  get hasSuspects(): boolean {
    return this.#suspects > 0;
  }

  /** When the slot that has been held longest was granted. Endless if none is held. */
  get oldestStart(): number {
    const [oldest] = this.#running;
    return oldest?.startedAt ?? Number.POSITIVE_INFINITY;
  }

  /** The result cancels the request, if it is still waiting. */
  request(group: number | undefined, grant: Grant): () => void {
    const request: Request = { group, grant, startedAt: 0 };
    this.#waiting.add(request);
    if (group !== undefined) this.#suspects++;
    this.#onChange();
    return (): void => {
      if (this.#waiting.delete(request) && group !== undefined) this.#suspects--;
      this.#onChange();
    };
  }

  fill(): void {
    for (const request of this.#waiting) {
      if (this.#running.size >= this.#limit) return;
      const { group } = request;
      if (group !== undefined && this.#groups.get(group) === group) continue;
      if (group !== undefined) this.#count(group, 1);
      this.#waiting.delete(request);
      this.#running.add(request);
      request.startedAt = this.#runtime.now();
      request.grant(() => this.#free(request));
    }
  }

  #free(request: Request): void {
    this.#running.delete(request);
    if (request.group !== undefined) {
      this.#count(request.group, -1);
      this.#suspects--;
    }
    const heldMs = this.#runtime.now() - request.startedAt;
    this.usualMs = Number.isFinite(this.usualMs) ? 0.9 * this.usualMs + 0.1 * heldMs : heldMs;
    this.#onChange();
  }

  #count(group: number, change: 1 | -1): void {
    this.#groups.set(group, (this.#groups.get(group) ?? 0) + change);
  }
}
