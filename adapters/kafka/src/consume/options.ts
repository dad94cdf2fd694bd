import { checkCount, checkKeys, checkText, type Duration, parseDuration, type Source } from '@quittance/core';
import { isTopicName } from '../names.ts';
import { checkStart, type StartPosition } from './start.ts';
import { Topics } from './topics.ts';
import type { RunAhead } from './window.ts';

/** A consumer group and what it reads. */
export interface GroupOptions {
  readonly groupId: string;
  /**
   * Names, and patterns. A pattern also takes up the topics that are created later, at the cost of a rebalance. It
   * never matches a name that starts with `__`, or a topic that the client may not describe.
   */
  readonly topics: readonly (string | RegExp)[];
  /**
   * Where to begin while the group has no offset. Default: `earliest`. `latest` holds only for the group's first start,
   * so a partition or a topic that is added later is read from its first record. A `Date` must be a fixed one.
   */
  readonly startFrom?: StartPosition | undefined;
  /** How long a silent worker keeps its partitions. Default: the handlers' `lease.duration`, kept from 6s to 5m. */
  readonly sessionTimeout?: Duration | undefined;
  /** How far work may get past the last commit. Default: 10,000 records per partition, and 64 MiB in all. */
  readonly runAhead?: { readonly records?: number | undefined; readonly bytes?: number | undefined } | undefined;
}

export const GROUP_KEYS: readonly string[] = ['groupId', 'topics', 'startFrom', 'sessionTimeout', 'runAhead'];

export interface GroupConfig {
  readonly groupId: string;
  readonly topics: Topics;
  readonly startFrom: StartPosition;
  readonly runAhead: RunAhead;
  sessionMsFor(leaseMs: number): number;
}

/** The shortest is the least that a broker allows by default. */
const SESSION_MS = { shortest: 6_000, longest: 300_000 };

export function checkGroup(options: GroupOptions): GroupConfig {
  const { sessionTimeout, startFrom = 'earliest', runAhead = {} } = options;
  checkKeys('runAhead', runAhead, ['records', 'bytes']);
  const chosenMs =
    sessionTimeout === undefined
      ? undefined
      : parseDuration('sessionTimeout', sessionTimeout, { minMs: 500, maxMs: 1_800_000 });
  return {
    groupId: checkText('groupId', options.groupId, { maxBytes: 255 }),
    topics: new Topics(options.topics),
    startFrom: checkStart(startFrom),
    runAhead: {
      records: checkCount('runAhead.records', runAhead.records ?? 10_000),
      bytes: checkCount('runAhead.bytes', runAhead.bytes ?? 64 * 1024 * 1024),
    },
    sessionMsFor: (leaseMs) => chosenMs ?? Math.min(Math.max(leaseMs, SESSION_MS.shortest), SESSION_MS.longest),
  };
}

/**
 * The topic whose keys are ordering keys as they are. Any other has its name before them, since the same key in two topics
 * has no order. It is that of a source which began with only one, whatever it reads now, so that no deploy changes a key.
 */
export function ownTopicOf({ topics }: GroupConfig, knownAs: string | undefined): string | undefined {
  const label = labelIn(knownAs ?? topics.label);
  return isTopicName(label) ? label : undefined;
}

/** Brokers come and go, and custody must outlast them, so they are no part of a source's name. */
export function namingOf({ groupId, topics }: GroupConfig): Required<Pick<Source, 'name' | 'formerNames'>> {
  const prefix = `kafka:${groupId}:`;
  return {
    name: prefix + topics.label,
    formerNames(known): string[] {
      const ofGroup = known.filter((name) => name === prefix + labelIn(name));
      // Another deployment may read other topics in the same group.
      return [...new Set([...ofGroup.filter((name) => topics.overlaps(labelIn(name))), ...ofGroup])];
    },
  };
}

function labelIn(name: string): string {
  return name.slice(name.lastIndexOf(':') + 1);
}
