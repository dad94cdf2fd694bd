import ts from 'typescript';
import { readApis } from './api-types.ts';

/** Who makes a value: `given` by users, as an argument or as a callback's result, or `received` from Quittance. */
type Flow = 'given' | 'received';

/** Users pass these in, but only Quittance can make one, so they may gain members. */
const SEALED = new Set([
  'Absent',
  'Confirmed',
  'Driver',
  'ExternalHandler',
  'Handled',
  'Ledger',
  'NotApplied',
  'Pending',
  'ReproducibleHandler',
  'RetryLater',
  'Route',
  'Skipped',
  'TransactionalHandler',
]);

const NOTHING = ts.TypeFlags.Undefined | ts.TypeFlags.Null;
const STRUCTURED = ts.TypeFlags.Object | ts.TypeFlags.Intersection;

/** Each way in which code written against the `released` snapshot could stop compiling against the `current` one. */
export function apiBreaks(released: string, current: string): string[] {
  const { before, after, checker } = readApis(released, current);
  const removed: string[] = [];
  const kept: Array<readonly [ts.Symbol, ts.Symbol]> = [];
  for (const [entry, names] of before.entries) {
    for (const name of names) {
      const [old, now] = [before, after].map(({ source }) =>
        checker.resolveName(name, source, ts.SymbolFlags.All, true),
      );
      if (old && now && after.entries.get(entry)?.includes(name)) kept.push([old, now]);
      else removed.push(`${entry} no longer exports ${name}.`);
    }
  }
  // Values come first, as the functions show which way each type travels.
  const comparison = new Comparison(checker);
  const inValues = kept.flatMap(([old, now]) => comparison.values(old, now));
  const inTypes = kept.flatMap(([old, now]) => comparison.declarations(old, now));
  return [...new Set([...removed, ...inValues, ...inTypes])];
}

class Comparison {
  readonly #checker: ts.TypeChecker;
  readonly #reached = new Set<string>();
  /** A pair is here from the start of its comparison, so a recursive type that comes back to it finds nothing new. */
  #compared: Array<{ old: ts.Type; now: ts.Type; flow: Flow; breaks: string[] }> = [];

  constructor(checker: ts.TypeChecker) {
    this.#checker = checker;
  }

  values(old: ts.Symbol, now: ts.Symbol): string[] {
    if (!(old.flags & ts.SymbolFlags.Value)) return [];
    if (!(now.flags & ts.SymbolFlags.Value)) return [`${old.name} is no longer a value.`];
    return this.#types(this.#checker.getTypeOfSymbol(old), this.#checker.getTypeOfSymbol(now), 'received', old.name);
  }

  /** A type that no value has led to can only be read. */
  declarations(old: ts.Symbol, now: ts.Symbol): string[] {
    if (!(old.flags & ts.SymbolFlags.Type)) return [];
    const [from, to] = [this.#checker.getDeclaredTypeOfSymbol(old), this.#checker.getDeclaredTypeOfSymbol(now)];
    return [
      ...this.#typeParameters(old.declarations?.[0], now.declarations?.[0], old.name),
      ...(this.#reached.has(old.name) ? [] : this.#types(from, to, 'received', old.name)),
    ];
  }

  #types(old: ts.Type, now: ts.Type, outerFlow: Flow, outerPath: string): string[] {
    const name = ownName(old);
    const [path, flow] = [name ?? outerPath, name && SEALED.has(name) ? 'received' : outerFlow];
    if (old === now || (flow === 'given' && now.flags & ts.TypeFlags.Unknown)) return [];
    if (name) this.#reached.add(name);
    const known = this.#compared.find((pair) => pair.old === old && pair.now === now && pair.flow === flow);
    if (known) return known.breaks;
    const breaks: string[] = [];
    this.#compared.push({ old, now, flow, breaks });
    const isUnion = old.isUnion() || now.isUnion();
    breaks.push(...(isUnion ? this.#unions(old, now, flow, path) : this.#single(old, now, flow, path)));
    // Breaks in a type with no name are told by the place where it is used, so each place needs its own.
    if (!name) this.#compared = this.#compared.filter((pair) => pair.breaks !== breaks);
    return breaks;
  }

  #unions(old: ts.Type, now: ts.Type, flow: Flow, path: string): string[] {
    const [from, to] = [old.isUnion() ? old.types : [old], now.isUnion() ? now.types : [now]];
    const breaks = from.flatMap((member) => {
      if (to.includes(member)) return [];
      const candidates = to.filter((other) => (other.flags & STRUCTURED) > 0 === (member.flags & STRUCTURED) > 0);
      const nearest = fewest(candidates, (other) => this.#types(member, other, flow, path));
      if (nearest && (nearest.length === 0 || member.flags & STRUCTURED)) return nearest;
      return `${path} no longer includes ${this.#checker.typeToString(member)}.`;
    });
    // One more case leaves a reader's code compiling, but a value that may now be missing does not.
    const missing = flow === 'received' ? to.filter((member) => member.flags & NOTHING && !from.includes(member)) : [];
    return [...breaks, ...missing.map((member) => `${path} may now be ${this.#checker.typeToString(member)}.`)];
  }

  #single(old: ts.Type, now: ts.Type, flow: Flow, path: string): string[] {
    const checker = this.#checker;
    if (old.isTypeParameter() && now.isTypeParameter()) return [];
    if (old.flags & ts.TypeFlags.Void && flow === 'received') return [];
    if (old.flags & ts.TypeFlags.Literal && checker.getBaseTypeOfLiteralType(old) === now) return [];
    if (old.flags & STRUCTURED && now.flags & STRUCTURED && !this.#isShared(old) && !this.#isShared(now)) {
      return [...this.#members(old, now, flow, path), ...this.#calls(old, now, flow, path)];
    }
    if (isReference(old) && isReference(now) && this.#isSameContainer(old, now, flow)) {
      const to = checker.getTypeArguments(now);
      return checker.getTypeArguments(old).flatMap((item, index) => this.#types(item, to[index] ?? item, flow, path));
    }
    const [from, to] = [old, now].map((type) => checker.typeToString(type, undefined, ts.TypeFormatFlags.NoTruncation));
    return from === to ? [] : [`${path} was ${from}, and is now ${to}.`];
  }

  /** Whether it is a tuple, or a type of the language or of another package. Only its type arguments can change. */
  #isShared(type: ts.Type): boolean {
    if (this.#checker.isTupleType(type)) return true;
    const declaration = type.getSymbol()?.declarations?.[0];
    return !!declaration && ts.isInterfaceDeclaration(declaration) && declaration.getSourceFile().isDeclarationFile;
  }

  #isSameContainer(old: ts.TypeReference, now: ts.TypeReference, flow: Flow): boolean {
    const checker = this.#checker;
    if (checker.isTupleType(old) && checker.isTupleType(now)) {
      return checker.getTypeArguments(old).length === checker.getTypeArguments(now).length;
    }
    const looser = flow === 'given' ? now : old;
    const bothArrays = checker.isArrayType(old) && checker.isArrayType(now);
    return old.target === now.target || (bothArrays && looser.symbol.name === 'ReadonlyArray');
  }

  #members(old: ts.Type, now: ts.Type, flow: Flow, path: string): string[] {
    const checker = this.#checker;
    const membersOf = (type: ts.Type): Map<string, ts.Symbol> =>
      new Map(type.getProperties().map((member) => [checker.symbolToString(member), member]));
    const [from, to] = [membersOf(old), membersOf(now)];
    const kept = [...from].flatMap(([name, member]) => {
      const successor = to.get(name);
      if (!successor) return `${path}.${name} was removed.`;
      if (flow === 'given' && isOptional(member) && !isOptional(successor)) return `${path}.${name} is now required.`;
      return this.#types(checker.getTypeOfSymbol(member), checker.getTypeOfSymbol(successor), flow, `${path}.${name}`);
    });
    const added = [...to].flatMap(([name, member]) =>
      flow === 'given' && !from.has(name) && !isOptional(member)
        ? `${path}.${name} is new and required, in a type that users implement or pass in.`
        : [],
    );
    const indexed = checker.getIndexInfosOfType(old).flatMap(({ keyType, type }) => {
      const place = `${path}[${checker.typeToString(keyType)}]`;
      const successor = checker.getIndexInfosOfType(now).find((index) => index.keyType === keyType);
      return successor ? this.#types(type, successor.type, flow, place) : `${place} was removed.`;
    });
    return [...kept, ...added, ...indexed];
  }

  #calls(old: ts.Type, now: ts.Type, flow: Flow, path: string): string[] {
    return [ts.SignatureKind.Call, ts.SignatureKind.Construct].flatMap((kind) =>
      this.#checker.getSignaturesOfType(old, kind).flatMap((signature) => {
        const overloads = this.#checker.getSignaturesOfType(now, kind);
        const nearest = fewest(overloads, (overload) => this.#signatures(signature, overload, flow, path));
        return nearest ?? `${path} can no longer be called.`;
      }),
    );
  }

  #signatures(old: ts.Signature, now: ts.Signature, flow: Flow, path: string): string[] {
    const checker = this.#checker;
    const inward = flow === 'given' ? 'received' : 'given';
    const kept = old.parameters.flatMap((parameter, index) => {
      const [place, successor] = [`${path}(${parameter.name})`, now.parameters[index]];
      if (!successor) return `${place} was removed.`;
      return this.#types(this.#parameterType(parameter), this.#parameterType(successor), inward, place);
    });
    // A user's callback may ignore a new argument.
    const required = now.parameters.flatMap((parameter, index) =>
      inward === 'given' && this.#isRequired(parameter) && !this.#isRequired(old.parameters[index])
        ? `${path}(${parameter.name}) is a new required parameter.`
        : [],
    );
    const result = this.#types(old.getReturnType(), checker.getReturnTypeOfSignature(now), flow, `${path}()`);
    return [...this.#typeParameters(old.declaration, now.declaration, path), ...required, ...kept, ...result];
  }

  #isRequired(parameter: ts.Symbol | undefined): boolean {
    const node = parameter?.valueDeclaration;
    return !!node && ts.isParameter(node) && !node.dotDotDotToken && !this.#checker.isOptionalParameter(node);
  }

  /** As it is written, since `?` and a default value add `undefined` differently. */
  #parameterType(parameter: ts.Symbol): ts.Type {
    const type = this.#checker.getTypeOfSymbol(parameter);
    return this.#isRequired(parameter) || !type.isUnion() ? type : type.getNonNullableType();
  }

  #typeParameters(old: ts.Declaration | undefined, now: ts.Declaration | undefined, path: string): string[] {
    const [from = [], to = []] = [old, now].map(
      (node) => node && ts.getEffectiveTypeParameterDeclarations(node as ts.DeclarationWithTypeParameters),
    );
    const boundOf = ({ constraint }: ts.TypeParameterDeclaration): ts.Type =>
      constraint ? this.#checker.getTypeFromTypeNode(constraint) : this.#checker.getUnknownType();
    const removed = from.slice(to.length).map(({ name }) => `${path}<${name.text}> was removed.`);
    const changed = to.flatMap((parameter, index) => {
      const [place, earlier] = [`${path}<${parameter.name.text}>`, from[index]];
      if (!parameter.default && (!earlier || earlier.default)) return `${place} is a new required type parameter.`;
      return earlier ? this.#types(boundOf(earlier), boundOf(parameter), 'given', place) : [];
    });
    return [...removed, ...changed];
  }
}

/** The name under which the snapshot declares it, if it does. */
function ownName(type: ts.Type): string | undefined {
  const symbol = type.aliasSymbol ?? type.getSymbol();
  const declaration = symbol?.declarations?.[0];
  const isOwn = declaration && ts.isSourceFile(declaration.parent) && !declaration.parent.isDeclarationFile;
  return isOwn ? symbol?.name : undefined;
}

function isReference(type: ts.Type): type is ts.TypeReference {
  return (type.flags & ts.TypeFlags.Object) > 0 && ((type as ts.ObjectType).objectFlags & ts.ObjectFlags.Reference) > 0;
}

function isOptional(member: ts.Symbol): boolean {
  return (member.flags & ts.SymbolFlags.Optional) > 0;
}

/** The breaks of the candidate that has the fewest, or `undefined` if there is no candidate. */
function fewest<T>(candidates: readonly T[], breaksOf: (candidate: T) => string[]): string[] | undefined {
  let best: string[] | undefined;
  for (const candidate of candidates) {
    const breaks = breaksOf(candidate);
    if (!best || breaks.length < best.length) best = breaks;
    if (best.length === 0) break;
  }
  return best;
}
