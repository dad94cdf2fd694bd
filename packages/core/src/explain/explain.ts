import type { Evidence } from '../ports/ledger/evidence.ts';
import type { Incident } from '../ports/ledger/overview.ts';
import { statementOf } from './statement.ts';
import { timelineOf } from './timeline.ts';
import { nameOf } from './words.ts';

/** One operation in words. It reads no clock and no ledger, so it says only what it is given. */
export function explain(evidence: Evidence, incidents: readonly Incident[] = []): string {
  const { proven, unproven, next, scope } = statementOf(evidence, incidents);
  return [
    `${nameOf(evidence)} is ${evidence.state}${evidence.onFailure?.handled === undefined ? '' : ', and compensated'}`,
    ...section('Timeline', timelineOf(evidence)),
    ...section('Proven', proven),
    ...section('Not proven', unproven),
    ...section('Who acts next', next),
    ...section('Scope', scope),
  ].join('\n');
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', title, ...lines.map((line: string): string => `  ${line}`)];
}
