/** Whether this is a run by hand at full size. Otherwise the tests are cut to fit CI's time on two cores. */
export const fullSize: boolean = Boolean(process.env.QUITTANCE_FULL_SIZE);

/** Chooses between the size that a claim is made for and one that shows the same behaviour sooner. */
export function sized(sizes: { readonly small: number; readonly full: number }): number {
  return fullSize ? sizes.full : sizes.small;
}
