// Copies the last run's report into TESTING.md.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { reportFile } from './file.ts';

const page = new URL('../../../TESTING.md', import.meta.url);
const SECTION = /(?<=<!-- report -->\n).*(?=<!-- end of report -->)/s;

function fail(problem: string): never {
  console.error(problem);
  process.exit(1);
}

const report = existsSync(reportFile) ? readFileSync(reportFile, 'utf8') : undefined;
if (report === undefined || report.includes('| not run |')) {
  fail('There is no report of a whole run. Run `pnpm test:brokers matrix` first, without -t.');
}
const text = readFileSync(page, 'utf8');
if (!SECTION.test(text)) fail('TESTING.md has lost the two comments between which the report goes.');
writeFileSync(
  page,
  text.replace(SECTION, () => `\n${report}\n`),
);
console.log(`Updated TESTING.md: ${report.split('\n', 1)}`);
