/** What a failure says, in the order it says it. */
export interface Finding {
  readonly code: ExplorationError['code'];
  readonly headline: string;
  readonly steps: readonly string[];
  readonly advice: readonly Advice[];
}

export interface Advice {
  readonly cause: string;
  readonly fix: string;
}

/** Why `exploreCrashes` failed. Its message has the numbered steps, the likely cause and the fix. */
export class ExplorationError extends Error {
  override name = 'ExplorationError';
  /**
   * `RETRY_FAILED` means that one fault made a message fail for good, which succeeds without it.
   * `BAD_BASELINE` means that the test is not fit to judge: without any fault, the message does not finish with the
   * expected count, or does not do so every time. `UNFINISHED` means that a sequence hung, or never came to an end.
   */
  readonly code: 'EFFECT_DOUBLED' | 'EFFECT_LOST' | 'RETRY_FAILED' | 'BAD_BASELINE' | 'UNFINISHED';

  /** @internal */
  constructor({ code, headline, steps, advice }: Finding) {
    const width = String(steps.length).length + 2;
    const paragraphs = [
      headline,
      steps.map((step, index) => `${String(index + 1).padStart(width)}. ${step}`).join('\n'),
      ...advice.map(({ cause, fix }, index) => `${index === 0 ? 'Likely cause' : 'Or'}: ${cause}\nFix: ${fix}`),
    ];
    super(`${paragraphs.filter(Boolean).join('\n\n')}\n`);
    this.code = code;
  }
}
