// Iterates over the matches of a custom pattern, and bounds how much of the text is read again.
import type { Matcher, RE2JS } from 're2js';
import type { Cursor } from '../value/search.js';

/**
 * One search takes linear time, but with a pattern like `a(.*z)?` every search reads to the end of the text. The bytes
 * that searches read beyond their matches are counted. Once they exceed this budget, the rest of the text is treated as
 * a match.
 */
const REREAD_BUDGET_BYTES = 2_000_000;
const REREAD_BUDGET_PER_BYTE = 64;
/**
 * Bounded look-ahead reads at most one character per pattern instruction. Those bytes are not charged to the budget.
 */
const MAX_CHAR_BYTES = 4;
/** Metering starts after this many matches. Most texts have fewer, and a fixed number of searches takes linear time. */
const UNMETERED_MATCHES = 8;

/** The internal object through which re2js reads the text in one search. */
interface EngineInput {
  step: (offset: number) => number;
  hasString: () => boolean;
  hasAnyString: () => boolean;
}

/**
 * Returns a matcher that raises `meter.readEnd` to each offset that it reads. re2js has no such option, so this wraps
 * `step` on the input of each search. It also bypasses the library's literal prefilter, which reads without `step` and
 * can scan to the end of `text` for each match. `pattern` is not modified.
 */
function createMeteredMatcher(pattern: RE2JS, text: Buffer, meter: { readEnd: number }): Matcher {
  const engine = pattern.re2();
  const meteredEngine = Object.create(engine) as typeof engine;
  meteredEngine.executeEngine = (input: EngineInput, ...parameters): unknown => {
    const { step } = input;
    input.step = (offset) => {
      if (offset > meter.readEnd) meter.readEnd = offset;
      return step.call(input, offset);
    };
    input.hasString = input.hasAnyString = () => true;
    return engine.executeEngine(input, ...parameters);
  };
  return Object.assign(Object.create(pattern) as RE2JS, { re2: () => meteredEngine }).matcher(text);
}

/** Returns a cursor that yields capture `group` of each match, or the entire match if `group` did not participate. */
export function createPatternCursor(pattern: RE2JS, text: Buffer, group = 0): Cursor {
  let matcher = pattern.matcher(text);
  let budget = REREAD_BUDGET_BYTES + text.length * REREAD_BUDGET_PER_BYTE;
  let matchCount = 0;
  const meter = { readEnd: 0 };
  return () => {
    while (budget > 0) {
      if (matchCount++ === UNMETERED_MATCHES) {
        const previousStart = matcher.start();
        matcher = createMeteredMatcher(pattern, text, meter);
        // Repeats the previous match, to continue from its end.
        matcher.find(previousStart);
      }
      meter.readEnd = 0;
      if (!matcher.find()) break;
      budget -= Math.max(meter.readEnd - matcher.end() - MAX_CHAR_BYTES * matcher.programSize(), 0);
      const matchedGroup = matcher.start(group) < 0 ? 0 : group;
      const start = matcher.start(matchedGroup);
      if (budget <= 0 && start < text.length) return { start, end: text.length, limit: 'work_limit' };
      if (matcher.end(matchedGroup) > start) return { start, end: matcher.end(matchedGroup) };
    }
    return undefined;
  };
}
