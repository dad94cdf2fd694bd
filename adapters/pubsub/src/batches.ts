export interface BatchLimits {
  readonly count: number;
  readonly bytes: number;
}

/** Cuts a list, in order, into requests that fit. An item above the limit gets a request to itself. */
export function batches<Item>(items: readonly Item[], limits: BatchLimits, bytesOf: (item: Item) => number): Item[][] {
  const all: Item[][] = [];
  let bytes = 0;
  for (const item of items) {
    const size = bytesOf(item);
    const last = all.at(-1);
    if (last && last.length < limits.count && bytes + size <= limits.bytes) {
      last.push(item);
      bytes += size;
    } else {
      all.push([item]);
      bytes = size;
    }
  }
  return all;
}
