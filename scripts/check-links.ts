// Checks that each relative link in the repository's Markdown leads to a file, and to a heading where it names one.
// The docs ship in the package without the rest, so their links must stay inside docs/. URLs are not fetched.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const FENCED = /^ *(`{3,})[^`\n]*\n[\s\S]*?^ *\1/gm;
const CODE = /(`+)[^`\n].*?\1/g;
const HEADING = /^#{1,6} +(.+)$/gm;
/** The target of `[text](target)`, or of the definition `[name]: target`. */
const LINK = /(?<=\]\()[^\s)]+|(?<=^\[[^\]^\n]+\]: +)\S+/gm;
const SCHEME = /^[a-z][a-z\d+.-]*:/i;

/** Code blocks are emptied, and the other lines keep their numbers. */
function proseOf(page: string): string {
  const text = readFileSync(page, 'utf8').replaceAll('\r\n', '\n');
  return text.replace(FENCED, (block: string): string => block.replace(/.+/g, ''));
}

/** As GitHub makes them: a repeated heading gets `-1`, `-2` and so on. */
function anchorsOf(page: string): Set<string> {
  const anchors = new Set<string>();
  for (const [, heading = ''] of proseOf(page).matchAll(HEADING)) {
    const words = heading.trim().replace(/\]\([^)]*\)/g, '');
    const slug = words
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

function faultOf(page: string, link: string): string | undefined {
  const [path, anchor] = link.split('#').map(decodeURIComponent);
  const file = path ? posix.join(posix.dirname(page), path) : page;
  if (page.startsWith('docs/') && !`${file}/`.startsWith('docs/')) return 'leaves docs/, so it is dead in the package';
  if (!existsSync(file)) return 'leads to no file';
  if (anchor && file.endsWith('.md') && !anchorsOf(file).has(anchor)) return 'leads to no heading';
  return undefined;
}

const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '*.md'];
const pages = execFileSync('git', listing, { encoding: 'utf8' }).split('\0').filter(existsSync);

let checked = 0;
let dead = 0;
for (const page of pages) {
  const text = proseOf(page).replace(CODE, 'code');
  for (const { 0: link, index } of text.matchAll(LINK)) {
    if (SCHEME.test(link)) continue;
    checked++;
    const fault = faultOf(page, link);
    if (fault === undefined) continue;
    dead++;
    console.error(`${page}:${text.slice(0, index).split('\n').length}: ${link} ${fault}.`);
  }
}
console.log(`Checked ${checked} links in ${pages.length} pages: ${dead} dead.`);
process.exitCode = dead === 0 ? 0 : 1;
