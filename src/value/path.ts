// Matches dotted paths against globs one key at a time, so that a long key is read once for all its descendants.
import { DOT } from '../json/chars.js';

interface PathPattern<Label> {
  /** `*` matches any text, dots included. */
  glob: string;
  label: Label;
  ignoresCase?: boolean;
}

const STAR = 0x2a;
const END_OF_GLOB = -1;

/** Clients choose the keys, so the number of cached states is limited. */
const MAX_STATES = 4096;

const swapCase = (letter: string): number =>
  (letter === letter.toLowerCase() ? letter.toUpperCase() : letter.toLowerCase()).charCodeAt(0);

/** The concatenated globs. A state is the set of positions in `codes` that are reachable after the input so far. */
class GlobAutomaton<Label> {
  readonly codes: number[] = [];
  /** The other case of each letter, where a glob ignores case. */
  readonly otherCodes: number[] = [];
  readonly labels: Label[] = [];
  readonly starts: number[] = [];
  /** Numbers the characters that occur in the globs. All other characters are equivalent, and have the number 0. */
  readonly alphabet = new Map<number, number>();
  readonly states = new Map<string, PathState<Label>>();

  constructor(patterns: PathPattern<Label>[]) {
    for (const { glob, label, ignoresCase } of patterns) {
      this.starts.push(this.codes.length);
      for (let at = 0; at <= glob.length; at++) {
        const code = at < glob.length ? glob.charCodeAt(at) : END_OF_GLOB;
        const other = ignoresCase && code !== END_OF_GLOB ? swapCase(glob[at]!) : code;
        for (const variant of [code, other])
          if (!this.alphabet.has(variant)) this.alphabet.set(variant, this.alphabet.size + 1);
        this.codes.push(code);
        this.otherCodes.push(other);
        this.labels.push(label);
      }
    }
  }

  /** Returns `positions` and the position after each star, because a star may match the empty string. */
  expandStars(positions: number[]): number[] {
    const reached = new Set(positions);
    for (const at of reached) if (this.codes[at] === STAR) reached.add(at + 1);
    return [...reached].sort((a, b) => a - b);
  }
}

/** The state of the glob automaton after a value's path. Lists and serialized text add no segment to a path. */
export class PathState<Label> {
  /** The labels of the globs that match this path, in the order of the patterns. */
  readonly labels: Label[];
  private cachedDescendantLabels: Label[] | undefined;
  private readonly transitions: (PathState<Label> | undefined)[] = [];

  private constructor(
    private readonly globs: GlobAutomaton<Label>,
    private readonly positions: number[],
    private readonly isRoot: boolean,
  ) {
    const ends = isRoot ? [] : positions.filter((at) => globs.codes[at] === END_OF_GLOB);
    this.labels = ends.map((at) => globs.labels[at]!);
  }

  /** Returns the state of the empty path, which is the path of a log body and the parent of every attribute key. */
  static createRoot<Label>(patterns: PathPattern<Label>[]): PathState<Label> {
    const globs = new GlobAutomaton(patterns);
    return new PathState(globs, globs.expandStars(globs.starts), true);
  }

  /** The labels of the globs that could match a descendant of this path. */
  get descendantLabels(): Label[] {
    this.cachedDescendantLabels ??= [...new Set(this.appendSeparator().positions.map((at) => this.globs.labels[at]!))];
    return this.cachedDescendantLabels;
  }

  /** Returns the state after appending `key` to this path, or this state if `key` is undefined. */
  getChild(key: string | undefined): PathState<Label> {
    if (key === undefined) return this;
    let path = this.appendSeparator();
    for (let at = 0; at < key.length && path.positions.length > 0; at++) path = path.advance(key.charCodeAt(at));
    return path;
  }

  /** Returns the state after the dot that precedes a child's key. No dot follows the root. */
  private appendSeparator(): PathState<Label> {
    return this.isRoot ? (this.transitions[0] ??= new PathState(this.globs, this.positions, false)) : this.advance(DOT);
  }

  /** Returns the state after the character `code`, and caches the transition. */
  private advance(code: number): PathState<Label> {
    const { codes, otherCodes, alphabet, states } = this.globs;
    const symbol = alphabet.get(code) ?? 0;
    const cached = this.transitions[symbol];
    if (cached) return cached;
    const positions = this.globs.expandStars(
      this.positions.flatMap((at) =>
        codes[at] === STAR ? at : codes[at] === code || otherCodes[at] === code ? at + 1 : [],
      ),
    );
    const id = positions.join();
    const path = states.get(id) ?? new PathState(this.globs, positions, false);
    if (states.size < MAX_STATES) states.set(id, path);
    if (states.has(id)) this.transitions[symbol] = path;
    return path;
  }
}
