// Reads API snapshots as types, so that moving a member or renaming a type that is not exported changes nothing.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

export interface Api {
  /** The names that each entry point exports. */
  readonly entries: ReadonlyMap<string, readonly string[]>;
  readonly source: ts.SourceFile;
}

const ENTRY = /^(\S+) exports\n((?: {4}\S+\n)*)/gm;

const parse = (name: string, text: string): ts.SourceFile => ts.createSourceFile(name, text, ts.ScriptTarget.Latest);
const library = parse(
  'library.d.ts',
  readFileSync(join(dirname(ts.getDefaultLibFilePath({})), 'lib.es5.d.ts'), 'utf8'),
);

function apiOf(name: string, snapshot: string): Api {
  const text = snapshot.replaceAll('\r\n', '\n');
  const entries = [...text.matchAll(ENTRY)].map(
    ([, entry = '', names = '']) => [entry, names.match(/\S+/g) ?? []] as const,
  );
  const code = text.replaceAll(ENTRY, '').replaceAll(/^const (\w+): typeof \1;/gm, 'declare const $1: unique symbol;');
  return { entries: new Map(entries), source: parse(name, `${code}\nexport {};`) };
}

/** A stand-in for each type of another package. Unresolved, it would be `any` and swallow every union that has it. */
function foreignTypes(sources: readonly ts.SourceFile[]): ts.SourceFile {
  const names = new Set<string>();
  for (const source of sources) {
    const visit = (node: ts.Node): void => {
      if (ts.isTypeReferenceNode(node)) names.add(node.typeName.getText(source));
      if (ts.isExpressionWithTypeArguments(node)) names.add(node.expression.getText(source));
      ts.forEachChild(node, visit);
    };
    visit(source);
  }
  for (const statement of library.statements) {
    if (ts.isInterfaceDeclaration(statement) || ts.isTypeAliasDeclaration(statement)) names.delete(statement.name.text);
  }
  const standIns = [...names].map((name) => {
    const path = name.split('.');
    const type = `interface ${path.pop()}<A = unknown, B = unknown, C = unknown> { '${name}': [A, B, C] }`;
    return path.length > 0 ? `declare namespace ${path.join('.')} { ${type} }` : type;
  });
  return parse('foreign.d.ts', standIns.join('\n'));
}

/** Both snapshots under one checker. What they do not declare themselves, they share. */
export function readApis(released: string, current: string): { before: Api; after: Api; checker: ts.TypeChecker } {
  const [before, after] = [apiOf('released.ts', released), apiOf('current.ts', current)];
  const files = [library, foreignTypes([before.source, after.source]), before.source, after.source];
  const options = { strict: true, noLib: true, types: [] };
  const host = {
    ...ts.createCompilerHost(options),
    getSourceFile: (name: string): ts.SourceFile | undefined => files.find(({ fileName }) => fileName === name),
  };
  const roots = files.map(({ fileName }) => fileName);
  return { before, after, checker: ts.createProgram(roots, options, host).getTypeChecker() };
}
