/** Only the path and the query of the result mean anything. */
export function parsed(address: string): URL {
  const base = 'http://console';
  return new URL(URL.canParse(address, base) ? address : '/', base);
}

/** The path and the query of an address, with some parameters set, and those that are `undefined` removed. */
export function changed(address: string, changes: Readonly<Record<string, string | undefined>> = {}): string {
  const { pathname, searchParams } = parsed(address);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined) searchParams.delete(name);
    else searchParams.set(name, value);
  }
  return searchParams.size === 0 ? pathname : `${pathname}?${searchParams}`;
}
