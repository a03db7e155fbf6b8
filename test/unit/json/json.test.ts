import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { checkSyntax, END, JsonScanner } from '../../../src/json/scanner.js';
import { quoteString, unescapeString } from '../../../src/json/strings.js';
import { createView } from '../../../src/json/words.js';
import { ByteMemo } from '../../../src/util/memo.js';
import { SEEDED, serializer, text } from '../../support/arbitraries.js';

function isValidJson(json: string) {
  try {
    JSON.parse(json);
    return true;
  } catch {
    return false;
  }
}

describe('JsonScanner', () => {
  it('accepts exactly what JSON.parse accepts', () => {
    const noise = fc.constantFrom(...'{}[],:"\\ \n0-1.e+utfn'.split(''), '');
    const corrupted = fc
      .tuple(fc.json({ maxDepth: 3 }), fc.nat(), noise, fc.nat(1))
      .map(([json, at, inserted, removed]) => {
        const index = at % json.length;
        return json.slice(0, index) + inserted + json.slice(index + removed);
      });
    fc.assert(
      fc.property(corrupted, (json) => {
        const scanner = new JsonScanner(Buffer.from(json));
        expect(scanner.scanValue() && scanner.peek() === END).toBe(isValidJson(json));
        expect(checkSyntax(Buffer.from(json)).error === undefined).toBe(isValidJson(json));
      }),
      { ...SEEDED, numRuns: 3000 },
    );
  });

  it('agrees with JSON.parse for every byte value at every word alignment in a long string', () => {
    for (let offset = 0; offset < 8; offset++) {
      for (let byte = 0; byte < 256; byte++) {
        const json = Buffer.concat([
          Buffer.from(`"é${'a'.repeat(offset)}`),
          Buffer.of(byte),
          Buffer.from(`${'z'.repeat(200)}"`),
        ]);
        const scanner = new JsonScanner(json);
        expect(scanner.scanValue() && scanner.peek() === END).toBe(isValidJson(json.toString()));
      }
    }
  });

  it('scans 100,000 nesting levels without a stack overflow', () => {
    const scanner = new JsonScanner(Buffer.from('['.repeat(100_000) + ']'.repeat(100_000)));
    expect(scanner.scanValue()).toBe(true);
    expect(scanner.maxDepth).toBe(100_000);
  });

  it('classifies every prefix of an array as truncated, with or without a marker', () => {
    const json = '[{"a":[1.5e3,-20,true,null],"b":"x\\n\\u00e9...y"}, "z"]';
    for (let length = 1; length < json.length; length++) {
      for (const marker of ['', '...', '…', '...[TRUNCATED: 31337 "chars"]', '...\n[cut]']) {
        const truncated = json.slice(0, length) + marker;
        // A quote in the marker would close an open string, so the text would not be a truncated prefix.
        if (marker.includes('"') && json.slice(0, length).split('"').length % 2 === 0) continue;
        expect(checkSyntax(Buffer.from(truncated)).error, truncated).toBe('truncated');
      }
    }
    expect(checkSyntax(Buffer.from('[{"a":"wait..."},]')).error).toBe('invalid');
  });
});

describe('string escaping', () => {
  it('matches JSON.stringify and JSON.parse', () => {
    fc.assert(
      fc.property(fc.array(text, { maxLength: 40, size: 'max' }), serializer, (parts, serialize) => {
        const value = parts.join('plain words');
        const json = Buffer.from(serialize(value));
        expect(unescapeString(json, 1, json.length - 1).toString()).toBe(value);
        expect(quoteString(Buffer.from(value)).toString()).toBe(JSON.stringify(value));
      }),
      SEEDED,
    );
  });

  it('decodes an unpaired surrogate as U+FFFD', () => {
    expect(unescapeString(Buffer.from('a\\ud83db'), 0, 8).toString()).toBe('a\ufffdb');
  });
});

it('ByteMemo distinguishes keys that differ in one byte or in length', () => {
  const memo = new ByteMemo((decoded) => decoded);
  const texts = Array.from({ length: 20 }, (_, length) => '\0'.repeat(length)).flatMap((blank) => [
    blank,
    ...[...blank].map((_, at) => `${blank.slice(0, at)}a${blank.slice(at + 1)}`),
  ]);
  const found = [...texts, ...texts].map((key) => memo.find(createView(Buffer.from(`x${key}y`)), 1, key.length + 1));
  expect(found).toEqual([...texts, ...texts]);
});
