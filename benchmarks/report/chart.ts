import type { Row } from '../suites/suite.ts';

const LABELS: Readonly<Record<string, string>> = {
  runDefault: 'Quittance run',
  writes: 'Quittance writes',
  runBatch: 'Quittance runBatch',
  run: 'run, concurrency 200',
  external: 'Quittance external',
};
const LABEL_WIDTH = 170;
const BAR_WIDTH = 420;
const LINE = 30;

/** Bars of the rows' rates, on a background of their own so that they can be read in a light page or a dark one. */
export function chartOf(rows: readonly Row[]): string {
  const most = Math.max(...rows.map(({ perSecond }) => perSecond));
  const bars = rows.map(({ name, perSecond, ratio }, index) => {
    const ours = name in LABELS;
    const top = 44 + index * LINE;
    const width = Math.round((BAR_WIDTH * perSecond) / most);
    const figure = `${Math.round(perSecond).toLocaleString('en-US')} (${ratio.toFixed(1)}×)`;
    return `  <text x="${LABEL_WIDTH - 10}" y="${top + 15}" text-anchor="end">${LABELS[name] ?? name}</text>
  <rect x="${LABEL_WIDTH}" y="${top}" width="${width}" height="20" rx="2" fill="${ours ? '#1f6f5c' : '#a9b2ba'}"/>
  <text x="${LABEL_WIDTH + width + 8}" y="${top + 15}">${figure}</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${54 + rows.length * LINE}" font-family="sans-serif" font-size="14" fill="#1c2329">
  <title>Messages a second, with no broker</title>
  <rect width="100%" height="100%" rx="6" fill="#fff"/>
  <text x="16" y="26" font-weight="bold">Messages a second, with no broker</text>
${bars.join('\n')}
</svg>
`;
}
