// Compares api/snapshot.txt with what the package exports, and with every type of ours that those exports mention.
// With --write, it updates the file. Either way it fails on a break of api/released.txt, the last release's snapshot.
import { readFileSync, writeFileSync } from 'node:fs';
import ts from 'typescript';
import tsconfig from '../tsconfig.json' with { type: 'json' };
import { apiBreaks } from './api-breaks.ts';
import { entryPoints } from './entry-points.ts';

const SNAPSHOT = 'api/snapshot.txt';
const RELEASED = 'api/released.txt';

const { options } = ts.parseJsonConfigFileContent(tsconfig, ts.sys, process.cwd());
const program = ts.createProgram(Object.values(entryPoints), options);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

/** It grows while it is read, as printing one symbol finds others. */
const reached = new Set<ts.Symbol>();

function reach(given: ts.Symbol | undefined): void {
  const symbol = given && given.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(given) : given;
  const [declaration] = symbol?.declarations ?? [];
  if (!symbol || !declaration || declaration.getSourceFile().fileName.includes('/node_modules/')) return;
  if (ts.isSourceFile(declaration.parent) || ts.isVariableDeclaration(declaration)) reached.add(symbol);
}

/** Bodies and initial values are not API, and nor is a member that is marked internal, or whose name starts with ~ or #. */
function isHidden(node: ts.Node): boolean {
  const isMember = ts.isTypeElement(node) || ts.isClassElement(node);
  if (isMember && /^'?[~#]/.test(node.name?.getText() ?? '')) return true;
  if (isMember && ts.getJSDocTags(node).some(({ tagName }) => tagName.text === 'internal')) return true;
  return ts.isPropertyDeclaration(node.parent) && node === node.parent.initializer;
}

function textOf(symbol: ts.Symbol, declaration: ts.Declaration): string {
  if (ts.isVariableDeclaration(declaration)) {
    return `const ${symbol.name}: ${checker.typeToString(checker.getTypeOfSymbol(symbol), undefined, ts.TypeFormatFlags.NoTruncation)};`;
  }
  const strip = (node: ts.Node): ts.Node | undefined => {
    if (isHidden(node) || node.kind === ts.SyntaxKind.ExportKeyword) return undefined;
    if (ts.isBlock(node)) return ts.factory.createBlock([]);
    if (ts.isIdentifier(node)) reach(checker.getSymbolAtLocation(node));
    return ts.visitEachChild(node, strip, undefined);
  };
  const stripped = ts.visitEachChild(declaration, strip, undefined);
  return printer.printNode(ts.EmitHint.Unspecified, stripped, declaration.getSourceFile());
}

function exportsOf(entry: string, file: string): string {
  const source = program.getSourceFile(file);
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${file} is not a module.`);
  const symbols = checker.getExportsOfModule(module);
  symbols.forEach(reach);
  return [`${entry} exports`, ...symbols.map(({ name }) => `    ${name}`).sort()].join('\n');
}

const entries = Object.entries(entryPoints).map(([entry, file]) => exportsOf(entry, file));
const declarations: string[] = [];
for (const symbol of reached) {
  declarations.push(`// ${symbol.name}\n${symbol.declarations?.map((each) => textOf(symbol, each)).join('\n')}`);
}
const snapshot = `${[...entries, ...declarations.sort()].join('\n\n')}\n`;

if (process.argv.includes('--write')) writeFileSync(SNAPSHOT, snapshot);
else if (readFileSync(SNAPSHOT, 'utf8').replaceAll('\r\n', '\n') !== snapshot) {
  console.error(`The public API has changed. Run the script "api", and read the diff of ${SNAPSHOT}.`);
  process.exitCode = 1;
}

const breaks = apiBreaks(readFileSync(RELEASED, 'utf8'), snapshot);
if (breaks.length > 0) {
  console.error([`The public API breaks code that was written against ${RELEASED}:`, ...breaks].join('\n  '));
  process.exitCode = 1;
}
