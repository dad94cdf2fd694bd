import { printable } from '@quittance/core';

/** Markup that `html` made. Nothing else gets into a page without being escaped. */
export class Html {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type Content = Html | string | number | false | undefined | readonly Content[];

export function html(parts: TemplateStringsArray, ...values: Content[]): Html {
  return new Html(parts.reduce((text, part, index) => text + write(values[index - 1]) + part));
}

/** Characters that would hide or reorder text are shown by their codes, as in the terminal. */
function write(content: Content): string {
  if (content instanceof Html) return content.text;
  if (Array.isArray(content)) return content.map(write).join('');
  if (content === false || content === undefined) return '';
  return verbatim(printable(String(content))).text;
}

/** Text for a field that must send it back as it is, with its line ends and its unseen characters. */
export function verbatim(text: string): Html {
  return new Html(text.replace(/[&<>"'\r\n]/g, (character) => `&#${character.charCodeAt(0)};`));
}

export function href(path: string, query: Readonly<Record<string, string | undefined>>): string {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length === 0 ? path : `${path}?${new URLSearchParams(given)}`;
}
