import type { LeftOut } from '../ports/ledger/failures.ts';

/** Why a bulk action leaves a message out, and how to reach it. */
export const LEFT_OUT: Readonly<Record<LeftOut, string>> = {
  gone: 'No such message is in custody, or it does not match the filter.',
  due: 'It is due already, and waits for a worker.',
  running: 'A worker is running it, or it is being returned to its broker.',
  conflict: 'It is a conflict, which is run separately, put in the place of a failure, or discarded.',
  'not-a-conflict': 'It is no conflict, so it cannot be run separately.',
  'retention-gap': 'It is a retention gap, and may have run before. Choose it by its id, or by that cause.',
  'not-a-gap': 'It is no retention gap, so it cannot be done already.',
  abandoned: 'It was abandoned, so its outside effect may exist. Choose it by its id or its key.',
  'open-effect': 'Its outside effect exists or may exist. Resolve that first.',
};
