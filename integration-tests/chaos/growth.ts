import type { Vitals } from '../workers/protocol.ts';

const margin = { heapMb: 2, timers: 10, connections: 5 } as const;
export const fewestSamples = 24;

type Resource = keyof typeof margin;

interface Trend {
  /** The median of the second quarter of the samples. The first is warm-up. */
  readonly early: number;
  /** The median of the last quarter. */
  readonly late: number;
  /** Once the work was done and idle connections had timed out. */
  readonly atRest: number;
}

export interface Growth extends Record<Resource, Trend> {
  readonly samples: number;
  /** How many deliveries the worker settled in all. */
  readonly handled: number;
  readonly grown: readonly Resource[];
}

/**
 * An outage empties a worker and the backlog then fills it, so medians can differ with no leak. A resource has grown
 * only if its lowest value from the last quarter on is clear of its highest in the first half.
 */
export function growthOf(samples: readonly Vitals[], atRest: Vitals): Growth {
  const quarter = Math.floor(samples.length / 4);
  const between = (resource: Resource, from: number, to?: number): number[] =>
    samples.slice(from, to).map((sample) => sample[resource]);
  const trend = (resource: Resource): Trend => ({
    early: rounded(median(between(resource, quarter, 2 * quarter))),
    late: rounded(median(between(resource, -quarter))),
    atRest: rounded(atRest[resource]),
  });
  const hasGrown = (resource: Resource): boolean =>
    Math.min(atRest[resource], ...between(resource, -quarter)) >
    Math.max(...between(resource, 0, 2 * quarter)) + margin[resource];
  return {
    heapMb: trend('heapMb'),
    timers: trend('timers'),
    connections: trend('connections'),
    samples: samples.length,
    handled: atRest.handled,
    grown: (Object.keys(margin) as Resource[]).filter(hasGrown),
  };
}

function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? 0;
}

function rounded(value: number): number {
  return Math.round(value * 10) / 10;
}
