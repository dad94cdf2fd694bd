// Where a partition with no committed offset is read from. The answer must be the same whenever it is asked and by
// whichever worker, or the records that arrive between two askings are skipped. So a client's own "latest" is never used:
// - 'earliest': its first record.
// - A date: its first record of that time or later. With none, its end, as read before the search by time.
// - 'latest': `commitEnds` runs before the worker joins. After that it is as 'earliest', for what is created later.
// An end is always the read-committed one, since an open transaction's records are still to come.

import { isDate } from 'node:util/types';
import { invalidOption, messageOf, QuittanceError } from '@quittance/core';
import type { Position, TopicPartition } from '../wire/connection.ts';

/** Where a group that has no committed offset begins to read. */
export type StartPosition = 'earliest' | 'latest' | Date;

export function checkStart(value: unknown): StartPosition {
  if (value === 'earliest' || value === 'latest') return value;
  if (!isDate(value) || !(value.getTime() >= 0)) {
    throw invalidOption("startFrom must be 'earliest', 'latest' or a valid Date from 1970 on.");
  }
  if (value.getTime() > Date.now()) {
    throw invalidOption(
      `startFrom (${value.toISOString()}) is in the future, so records from before it would be read too. ` +
        'Start the worker after that time.',
    );
  }
  return new Date(value);
}

/** A group's offsets, as seen by a client that is not a member of it. */
export interface GroupOffsets {
  /** Leaves out the partitions that have no commit. */
  committed(partitions: readonly TopicPartition[]): Promise<readonly Position[]>;
  /** Where a read-committed reader of each partition would stop. */
  ends(partitions: readonly TopicPartition[]): Promise<readonly Position[]>;
  /** In one request and under no generation, which the coordinator refuses while the group has a member. */
  commit(positions: readonly Position[]): Promise<void>;
}

/**
 * Commits the end of each of a source's partitions, if the group has an offset in none of them. Workers that start
 * together can all do so, but only until the first has joined, so no offset moves once a worker is consuming.
 */
export async function commitEnds(
  partitions: readonly TopicPartition[],
  offsets: GroupOffsets,
  hasRun: boolean,
): Promise<void> {
  if (partitions.length === 0) {
    throw new QuittanceError(
      'SOURCE_NOT_FOUND',
      "topics matches no topic yet, so the group has nowhere to record startFrom: 'latest', and would skip the first " +
        'records of one that is created. Leave startFrom out, or give it a Date.',
    );
  }
  const hasStarted = async (): Promise<boolean> => (await offsets.committed(partitions)).length > 0;
  if (await hasStarted()) return;
  if (hasRun) {
    throw new QuittanceError(
      'SOURCE_NOT_FOUND',
      "This consumer has run before, and its group has no offsets now, as after they expire. startFrom: 'latest' would " +
        'skip what came meanwhile. Give it a Date from before the consumer stopped.',
    );
  }
  const ends = await offsets.ends(partitions);
  try {
    await offsets.commit(ends);
  } catch (error) {
    if (await hasStarted()) return;
    throw new QuittanceError(
      'SOURCE_UNREACHABLE',
      `startFrom: 'latest' could not be committed (${messageOf(error)}). That needs a group with no members: stop ` +
        'them, or give startFrom a Date.',
    );
  }
}
