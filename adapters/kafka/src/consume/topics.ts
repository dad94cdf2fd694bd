import { isRegExp } from 'node:util/types';
import { invalidOption } from '@quittance/core';
import { checkList, isTopicName } from '../names.ts';

/** The topics that a source reads: those that it names, and those that its patterns match at any moment. */
export class Topics {
  /** Sorted, with no repeats. Each must exist. */
  readonly names: readonly string[];
  readonly patterns: readonly RegExp[];

  /** Takes the `topics` option, and throws if it is not valid. */
  constructor(option: unknown) {
    const listed = checkList('topics', option, 'orders');
    const flawed = listed.findIndex((topic) => !isTopicName(topic) && !isRegExp(topic));
    if (flawed >= 0) {
      throw invalidOption(
        `topics[${flawed}] must be a topic's name (1 to 249 letters, digits, dots, underscores and hyphens), ` +
          'or a RegExp such as /^orders-/.',
      );
    }
    this.names = [...new Set(listed.filter(isTopicName))].sort();
    // With `g` or `y`, one test would begin where the last one ended.
    this.patterns = listed.filter(isRegExp).map(({ source, flags }) => new RegExp(source, flags.replace(/[gy]/g, '')));
  }

  /** The same whatever their order, and with no colon in it. */
  get label(): string {
    const patterns = this.patterns.map((pattern) => String(pattern).replaceAll(':', '\\x3a'));
    return [...this.names, ...new Set(patterns.sort())].join(',');
  }

  /** Whether another `label` has one of these patterns, or a topic that is read here. */
  overlaps(label: string): boolean {
    const parts = label.split(',');
    const own = [...this.label.split(','), ...this.among(parts.filter(isTopicName))];
    return parts.some((part) => own.includes(part));
  }

  /** Its names, and those of `existing` that a pattern matches, sorted. No pattern matches Kafka's own `__` topics. */
  among(existing: readonly string[]): string[] {
    const matched = existing.filter(
      (topic) => !topic.startsWith('__') && this.patterns.some((pattern) => pattern.test(topic)),
    );
    return [...new Set([...this.names, ...matched])].sort();
  }
}
