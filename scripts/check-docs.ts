// Type-checks each `ts` block of the README and the docs as a module of its own, against the source.
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import ts from 'typescript';
import tsconfig from '../tsconfig.json' with { type: 'json' };

const AMBIENT = resolve('scripts/docs/ambient.d.ts');
const BLOCK = /^ *```(?:ts|typescript)\b.*\n([\s\S]*?)^ *```/gm;

/**
 * By the name `<page>.d/<line>.ts`, or by the one in a block's first comment, under which the page's other blocks can
 * import it. Each is padded so that its lines have the numbers they have in the page.
 */
function blocksOf(page: string): Array<[name: string, code: string]> {
  const text = readFileSync(page, 'utf8').replaceAll('\r\n', '\n');
  return [...text.matchAll(BLOCK)].map((match: RegExpExecArray): [string, string] => {
    const line = text.slice(0, match.index).split('\n').length;
    const [, name = `${line}.ts`] = /^\/\/ ([\w.-]+\.ts)\n/.exec(match[1] ?? '') ?? [];
    return [resolve(`${page}.d`, name), '\n'.repeat(line) + match[1]];
  });
}

function compile(blocks: ReadonlyMap<string, string>): readonly ts.Diagnostic[] {
  const { options } = ts.parseJsonConfigFileContent(tsconfig, ts.sys, process.cwd());
  const host = ts.createCompilerHost(options);
  host.readFile = (name: string): string | undefined => blocks.get(resolve(name)) ?? ts.sys.readFile(name);
  host.fileExists = (name: string): boolean => blocks.has(resolve(name)) || ts.sys.fileExists(name);
  host.directoryExists = undefined;

  const roots = [AMBIENT, ...blocks.keys()];
  const program = ts.createProgram(roots, options, host);
  return roots.flatMap((name: string): ts.Diagnostic[] => {
    const file = program.getSourceFile(name);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)];
  });
}

const named = process.argv.slice(2);
const docs = readdirSync('docs', { recursive: true, encoding: 'utf8' }).map((name: string): string => `docs/${name}`);
const pages = named.length > 0 ? named : ['README.md', ...docs.filter((name: string): boolean => name.endsWith('.md'))];
const blocks = new Map(pages.flatMap(blocksOf));
const problems = compile(blocks);

const report = ts.formatDiagnostics(problems, {
  getCurrentDirectory: ts.sys.getCurrentDirectory,
  getCanonicalFileName: (name: string): string => name,
  getNewLine: (): string => '\n',
});
process.stderr.write(report.replace(/\.md\.d\/[\w.-]+\.ts/g, '.md'));
console.log(`Checked ${blocks.size} examples in ${pages.length} pages: ${problems.length} errors.`);
process.exitCode = problems.length === 0 ? 0 : 1;
