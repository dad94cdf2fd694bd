import type { CustodyEntry } from '@quittance/core';
import { whyDoubled, whyLost } from './diagnosis.ts';
import type { Advice, Finding } from './failure.ts';
import { describeMishap, type Mishap } from './mishap.ts';
import type { Playback } from './playback.ts';
import type { Tally } from './tally.ts';

const NOT_RESET: Advice = {
  cause: 'Something outside the database remembers an earlier run: a mock, the keys it has seen, or a cache.',
  fix: 'Reset it in setup, which runs before every sequence.',
};
const MISCOUNTED: Advice = {
  cause: 'count looks in the wrong place, the handler does not await its effect, or it makes another number of them.',
  fix: 'Mend count or the handler, or set expected.',
};

const LEFT_BEHIND: Advice = {
  cause: 'The first attempt left something outside tx, such as a row with a unique key, and each retry runs into it.',
  fix: 'Write through tx, so that an attempt which does not commit leaves nothing behind.',
};

export function notReset(before: Tally): Finding {
  return {
    code: 'BAD_BASELINE',
    headline: `Before any message was sent, count found ${before.found}. It must start from 0.`,
    steps: [],
    advice: [NOT_RESET, { cause: 'count includes what setup made.', fix: "Count only the handler's own effects." }],
  };
}

/** Whatever makes a run without faults unfit to compare with. `repeat` says that an earlier one was fit. */
export function judgeBaseline({ tally, waiting, steps }: Playback, repeat: boolean): Finding | undefined {
  const run = repeat ? 'In a second run without faults' : 'Without any fault';
  if (waiting !== undefined) {
    const unfit = {
      cause: waiting.reason,
      fix: 'Mend the handler, or give a message and a setup with which it succeeds.',
    };
    const headline = `${run}, the message ended in custody, waiting for a person.`;
    return { code: 'BAD_BASELINE', headline, steps, advice: repeat ? [NOT_RESET, unfit] : [unfit] };
  }
  if (!tally.over && !tally.under) return undefined;
  const headline = `${run}, count found ${tally.mismatch}.`;
  return { code: 'BAD_BASELINE', headline, steps, advice: [repeat ? NOT_RESET : MISCOUNTED] };
}

export function judge(mishap: Mishap, playback: Playback, baseline: Playback): Finding | undefined {
  const { tally, waiting, steps, struck } = playback;
  const what = describeMishap(mishap);
  if (!struck) {
    const headline = `The handler took another path than before, so ${what} could not be tried.`;
    return { code: 'BAD_BASELINE', headline, steps, advice: [NOT_RESET] };
  }
  if (tally.over) {
    const headline = `An effect was doubled by ${what}: count found ${tally.mismatch}.`;
    return { code: 'EFFECT_DOUBLED', headline, steps, advice: whyDoubled(playback, baseline) };
  }
  if (waiting && failedOnRetry(waiting, playback)) {
    const headline = `After ${what}, no retry could finish the message: ${waiting.reason}`;
    return { code: 'RETRY_FAILED', headline, steps, advice: [LEFT_BEHIND] };
  }
  // An effect that is missing is not lost while a person has its message.
  if (!tally.under || waiting !== undefined) return undefined;
  const headline = `An effect was lost by ${what}: the message was acknowledged, and count found ${tally.mismatch}.`;
  return { code: 'EFFECT_LOST', headline, steps, advice: whyLost(playback) };
}

/** One fault can leave a call in doubt or use up its last attempt. It cannot make a sound local write fail for good. */
function failedOnRetry({ cause, operation }: CustodyEntry, { invoked }: Playback): boolean {
  const calledOut = invoked.some(({ workflow, name }) => workflow === operation?.workflow && name === 'attempt');
  return cause === 'unrecorded' || (cause === 'terminal-failure' && !calledOut);
}
