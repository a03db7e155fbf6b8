// Validates identity numbers with the `stdnum` package, and implements the four schemes that it lacks.
import { createRequire } from 'node:module';
import type { Validator } from 'stdnum/lib/cjs/types.js';

type ChecksumTest = (number: string) => boolean;

const require = createRequire(import.meta.url);

const sumWeighted = (number: string, weights: number[]): number =>
  weights.reduce((sum, weight, index) => sum + weight * Number(number[index]), 0);

const checksumTests: Record<string, ChecksumTest> = {
  'gb/nhs': (number) => sumWeighted(number, [10, 9, 8, 7, 6, 5, 4, 3, 2, 1]) % 11 === 0,
  'jp/in'(number) {
    const remainder = sumWeighted(number, [6, 5, 4, 3, 2, 7, 6, 5, 4, 3, 2]) % 11;
    return (remainder <= 1 ? 0 : 11 - remainder) === Number(number[11]);
  },
  'kz/iin'(number) {
    const first = sumWeighted(number, [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]) % 11;
    const check = first < 10 ? first : sumWeighted(number, [3, 4, 5, 6, 7, 8, 9, 10, 11, 1, 2]) % 11;
    return check === Number(number[11]);
  },
  'ru/snils': (number) => (sumWeighted(number, [9, 8, 7, 6, 5, 4, 3, 2, 1]) % 101) % 100 === Number(number.slice(9)),
};

/** Loads only the module of `schemeName`. The package's index loads every country, which takes twenty times as long. */
function loadChecksumTest(schemeName: string): ChecksumTest {
  const validator = require(`stdnum/lib/cjs/${schemeName}.js`) as Validator;
  // The Swedish validator requires the hyphen.
  const formatNumber = (number: string): string =>
    schemeName === 'se/personnummer' ? `${number.slice(0, -4)}-${number.slice(-4)}` : number;
  return (number) => validator.validate(formatNumber(number)).isValid;
}

/** Whether `number`, in upper case and without separators, is valid in the scheme named `schemeName`. */
export function isValidNationalId(schemeName: string, number: string): boolean {
  return (checksumTests[schemeName] ??= loadChecksumTest(schemeName))(number);
}
