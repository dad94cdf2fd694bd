import type { Evidence } from '../ports/ledger/evidence.ts';
import { answerOf, relatedOf } from './answer.ts';
import { isCompensated } from './reading.ts';
import type { Context } from './situation.ts';
import { statementOf } from './statement.ts';
import { timelineOf } from './timeline.ts';
import { nameOf, RELATIONS } from './words.ts';

/** One operation in words. It reads no clock and no ledger, so it says only what it is given. */
export function explain(evidence: Evidence, context: Context = {}): string {
  const { headline, cautions } = answerOf(evidence, context);
  const { proven, unproven, next, scope } = statementOf(evidence, context);
  const relatives = relatedOf(context).map(
    (other) => `${RELATIONS[other.relation]}: ${nameOf(other)}. ${other.answer.headline}`,
  );
  return [
    headline,
    ...indented(cautions),
    '',
    `${nameOf(evidence)} is ${evidence.state}${standing(evidence)}${evidence.shard ? `, on the shard ${evidence.shard}` : ''}`,
    ...section('Related', relatives),
    ...section('Timeline', timelineOf(evidence)),
    ...section('Proven', proven),
    ...section('Not proven', unproven),
    ...section('Who acts next', next),
    ...section('Scope', scope),
  ].join('\n');
}

function standing(evidence: Evidence): string {
  const hasConflict = evidence.custody.some(({ cause }) => cause === 'conflict');
  return `${isCompensated(evidence) ? ', and compensated' : ''}${hasConflict ? ', and has a conflict' : ''}`;
}

function section(title: string, lines: readonly string[]): string[] {
  return lines.length === 0 ? [] : ['', title, ...indented(lines)];
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line: string): string => `  ${line}`);
}
