// What a terminal obeys or hides: controls, marks that reorder text, line separators and lone surrogates.
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

function escapeUnits(text: string): string {
  return text.replace(/./gs, (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** One line that cannot move the cursor, change a colour or pass for another line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, escapeUnits);
}

/** Marks where stored text starts and ends, so that it cannot pass for the command's own words. */
export function quoted(text: string): string {
  return printable(JSON.stringify(text));
}
