import type { Row, Table } from '../suites/suite.ts';

const COLUMNS: Record<string, (row: Row) => string> = {
  '': ({ name }) => name,
  'Messages/s': ({ perSecond }) => whole(perSecond),
  'Ratio (range)': ({ ratio, ratioRange }) =>
    `${ratio.toFixed(2)} (${ratioRange.map((end) => end.toFixed(2)).join('–')})`,
  'p50 ms': ({ p50Ms }) => milliseconds(p50Ms),
  'p99 ms': ({ p99Ms }) => milliseconds(p99Ms),
  'Worker µs': ({ workerCpuUs }) => whole(workerCpuUs),
  'Postgres µs': ({ postgresCpuUs }) => whole(postgresCpuUs),
  'WAL bytes': ({ walBytes }) => whole(walBytes),
  'Peak MB': ({ peakRssMb }) => whole(peakRssMb),
};

const IDLE_COLUMNS: typeof COLUMNS = {
  '': ({ name }) => name,
  '% of a core': ({ workerCorePercent }) => workerCorePercent.toFixed(2),
  'Peak MB': ({ peakRssMb }) => whole(peakRssMb),
};

export function markdownOf({ rows, notes = [] }: Table): string {
  if (rows.length === 0) return notes.join('\n\n');
  const columns = Object.entries(rows.some(({ perSecond }) => perSecond > 0) ? COLUMNS : IDLE_COLUMNS);
  const lines = [
    columns.map(([title]) => title),
    columns.map((_, index) => (index === 0 ? '---' : '--:')),
    ...rows.map((row) => columns.map(([, cell]) => cell(row))),
  ];
  return [lines.map((cells) => `| ${cells.join(' | ')} |`).join('\n'), ...notes].join('\n\n');
}

function whole(value: number): string {
  return Number.isFinite(value) ? Math.round(value).toLocaleString('en-US') : 'unknown';
}

/** A relay has no latency to measure: its entries are counted as they leave. */
function milliseconds(ms: number): string {
  if (ms < 0.02) return '';
  return ms < 10 ? ms.toFixed(2) : whole(ms);
}
