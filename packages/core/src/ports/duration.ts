/** A length of time: milliseconds, or a number with its unit, such as `'30s'` or `'1.5h'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;
