import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { canonicalJson } from '../src/identify/canonical.ts';

class Line {
  constructor(sku) {
    this.sku = sku;
  }

  get isTea() {
    return this.sku === 'tea';
  }
}

class Sealed {
  currency = 'EUR';
  #cents = 5;

  cents() {
    return this.#cents;
  }
}

describe('canonical JSON', () => {
  test('keys are in the order of their UTF-16 code units, numeric ones included', () => {
    expect(canonicalJson({ b: 0, 9: 0, 10: 0, B: 0, ｚ: 0, '🍋': 0, '': { y: [2, 1], x: null } })).toBe(
      '{"":{"x":null,"y":[2,1]},"10":0,"9":0,"B":0,"b":0,"🍋":0,"ｚ":0}',
    );
  });

  test('numbers take their shortest form', () => {
    expect(canonicalJson([-0, 12.5, 1e20, 1e21, 1e-6, 1e-7])).toBe(
      '[0,12.5,100000000000000000000,1e+21,0.000001,1e-7]',
    );
  });

  test('strings escape only what they must, and are not normalised', () => {
    expect(canonicalJson('\t\u001f"\\/\u007fe\u0301')).toBe('"\\t\\u001f\\"\\\\/\u007fe\u0301"');
  });

  test.each([
    ['undefined in an object', { a: undefined, b: 1 }, '{"b":1}'],
    ['undefined in an array', [undefined], '[null]'],
    ['a safe bigint', 2n ** 53n - 1n, '9007199254740991'],
    ['an unsafe bigint', -(2n ** 53n), '"-9007199254740992"'],
    ['bytes', [Uint8Array.of(251, 255), Buffer.from('abcd').subarray(1, 2)], '["+/8=","Yg=="]'],
    ['a date', new Date(0), '"1970-01-01T00:00:00.000Z"'],
    ['a lone surrogate', '\ud83d', '"\\ud83d"'],
    ['a key named __proto__', JSON.parse('{"__proto__":1}'), '{"__proto__":1}'],
    ['an instance of a class', new Line(new Line('tea')), '{"sku":{"sku":"tea"}}'],
    ['an instance with no fields', new (class Nobody {})(), '{}'],
    ['an instance with toJSON', [new URL('urn:a')], '["urn:a"]'],
    ['an object from another realm', runInNewContext('({ at: [new Date(0)] })'), '{"at":["1970-01-01T00:00:00.000Z"]}'],
  ])('%s has one form for ever', (_, value, text) => {
    expect(canonicalJson(value)).toBe(text);
  });

  const cycle: unknown[] = [];
  cycle.push(cycle, cycle);

  test.each([
    ['undefined', undefined],
    ['NaN', [Number.NaN]],
    ['infinity', 1 / 0],
    ['a function', { f: () => 1 }],
    ['a symbol', Symbol('s')],
    ['a map', new Map([[1, 2]])],
    ['a promise', Promise.resolve(1)],
    ['an error', new Error('a')],
    ['an instance with a private field', new Sealed()],
    ['an instance that inherits a private field', new (class extends Sealed {})()],
    [
      'an instance with nothing but getters',
      new (class {
        get cents() {
          return 5;
        }
      })(),
    ],
    ['an instance with state under a symbol', Object.assign(new Line('tea'), { [Symbol('cents')]: 5 })],
    ['an invalid date', new Date(Number.NaN)],
    ['a cycle', cycle],
  ])('%s is refused', (_, value) => {
    expect(() => canonicalJson(value)).toThrow('cannot be written as JSON');
  });

  test('any JSON value keeps its meaning, whatever the order of its keys', () => {
    const reverse = (_: string, value: unknown) =>
      value instanceof Object && !Array.isArray(value) ? Object.fromEntries(Object.entries(value).reverse()) : value;
    const property = fc.property(fc.json({ stringUnit: 'binary' }), (text) => {
      const canonical = canonicalJson(JSON.parse(text));
      expect(JSON.parse(canonical)).toEqual(JSON.parse(text));
      expect(canonicalJson(JSON.parse(text, reverse))).toBe(canonical);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
