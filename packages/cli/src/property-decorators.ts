/** The parts of Babel's plugin API that are used here. jiti bundles Babel, and has none of its types. */
interface Babel {
  readonly template: { readonly expression: { ast(text: TemplateStringsArray, ...nodes: unknown[]): object } };
  readonly types: Record<
    'arrayExpression' | 'expressionStatement' | 'staticBlock' | 'stringLiteral',
    (content: unknown) => object
  >;
}

interface Path<Node> {
  readonly node: Node;
  traverse(visitor: object): void;
  insertAfter(node: object): void;
}

interface ClassProperty {
  readonly key: { readonly name?: string };
  readonly computed: boolean;
  readonly static: boolean;
  decorators: ReadonlyArray<{ readonly expression: object }> | null;
}

/**
 * A Babel plugin that applies a property's decorators as TypeScript's `experimentalDecorators` does. jiti applies those
 * of classes, methods and parameters, but leaves a decorated property as a call that throws.
 */
export function propertyDecorators({ template, types }: Babel): object {
  function rewrite(path: Path<ClassProperty>): void {
    const { node } = path;
    if (!node.decorators?.length) return;
    const decorators = types.arrayExpression(node.decorators.map(({ expression }) => expression));
    const key = node.computed || node.key.name === undefined ? node.key : types.stringLiteral(node.key.name);
    const target = node.static ? template.expression.ast`this` : template.expression.ast`this.prototype`;
    const apply = template.expression.ast`((decorators, target, key) => {
      const descriptor = decorators.reduceRight((last, decorate) => decorate(target, key, last) || last, undefined);
      if (descriptor) Object.defineProperty(target, key, descriptor);
    })(${decorators}, ${target}, ${key})`;
    node.decorators = null;
    path.insertAfter(types.staticBlock([types.expressionStatement(apply)]));
  }
  // From the top, to come before jiti's own plugin reaches the class.
  return { visitor: { Program: (program: Path<unknown>): void => program.traverse({ ClassProperty: rewrite }) } };
}
