/** What a handler's statement would do to the transaction around it. */
export type Control =
  { readonly kind: 'none' | 'begin' | 'commit' | 'rollback' } | { readonly kind: 'refused'; readonly what: string };

const ORDINARY = /^\s*(?:select|insert|update|delete|with)\s/i;

/** Only the leading words matter: the extended protocol refuses a text that holds a second statement. */
export function controlOf(text: string): Control {
  if (ORDINARY.test(text)) return { kind: 'none' };
  const tokens = tokensOf(text);
  const next = (): string | undefined => tokens.next().value;
  const afterNoise = (): string | undefined => {
    const token = next();
    return token === 'work' || token === 'transaction' ? next() : token;
  };

  const verb = next();
  switch (verb) {
    case 'begin':
    case 'start':
      return afterNoise() === undefined ? { kind: 'begin' } : { kind: 'refused', what: 'BEGIN with options' };
    case 'commit':
    case 'end':
    case 'rollback':
    case 'abort': {
      const kind = verb === 'commit' || verb === 'end' ? 'commit' : 'rollback';
      const token = afterNoise();
      if (verb === 'rollback' && token === 'to') return { kind: 'none' };
      const rest = [token, next(), next(), next()].join(' ').trim();
      if (rest === '' || rest === 'and no chain') return { kind };
      return {
        kind: 'refused',
        what: `${kind.toUpperCase()} ${rest === 'and chain' ? 'AND CHAIN' : 'with more after it'}`,
      };
    }
    case 'prepare':
      return next() === 'transaction' ? { kind: 'refused', what: 'PREPARE TRANSACTION' } : { kind: 'none' };
    default:
      return { kind: 'none' };
  }
}

/** Whether a statement makes, releases or returns to a savepoint. */
export function namesSavepoint(text: string): boolean {
  const [verb = ''] = tokensOf(text);
  return ['savepoint', 'release', 'rollback'].includes(verb);
}

/** Words in lower case and other characters one by one, without the spaces, comments and semicolons between them. */
function* tokensOf(text: string): Generator<string, undefined> {
  const token = /([\s;]+|--[^\n\r]*)|(\/\*)|[a-z_][\w$\u0080-\uffff]*|./isy;
  for (let match = token.exec(text); match !== null; match = token.exec(text)) {
    const [word, blank, comment] = match;
    if (comment) token.lastIndex = endOfComment(text, token.lastIndex);
    else if (!blank) yield word.toLowerCase();
  }
  return undefined;
}

/** Block comments nest in Postgres. */
function endOfComment(text: string, start: number): number {
  const mark = /\/\*|\*\//g;
  mark.lastIndex = start;
  for (let depth = 1; depth > 0; ) {
    const match = mark.exec(text);
    if (match === null) return text.length;
    depth += match[0] === '/*' ? 1 : -1;
  }
  return mark.lastIndex;
}
