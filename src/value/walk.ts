// Traverses a value. A Handler returns a Decision for each child; Walk descends, enforces the limits and applies edits.
import { EMPTY_BYTES } from '../json/edits.js';
import { Splicer } from '../otlp/protobuf/splicer.js';
import { type Change, type Decision, isDescent, type Descent, type Handler, KEEP, maskValue } from './decision.js';
import { runToCompletion, type Limit, YieldBudget, type Steps } from './limits.js';
import { MAX_COPIED_BYTES, searchText } from './search.js';
import type { Value } from './value.js';

/** Twice the depth that any downstream accepts. Content beyond a limit cannot be inspected, so it is masked. */
export const MAX_WALK_DEPTH = 200;

/** Without this limit, lookahead at every level of a large value would cost its size times its depth. */
const MAX_REREAD_BYTES = 512 * 1024 * 1024;

/**
 * An ExitCallback that reads the edited value at every level has the same cost, so each byte may be reread this often.
 */
const MAX_EXIT_PASSES = 4;
const MIN_EXIT_PASS_BYTES = 1024 * 1024;

/** In YieldBudget units. */
const VISIT_COST = 32;

export class Walk<TMatch = never> {
  /** The total size of the unescaped copies of the texts that enclose the current value. */
  private copiedBytes = 0;
  /** The total size of the enclosing values in which a handler has used lookahead. */
  private rereadBytes = 0;
  private exitBytesLeft = 0;
  private exceededLimit: Limit | undefined;

  constructor(
    private readonly budget: YieldBudget,
    private readonly onMatch?: (match: TMatch) => void,
  ) {}

  /** Applies `decision` to `value`, and returns the resulting change to `value` as a whole. */
  *run(value: Value, decision: Decision<TMatch>): Steps<Change> {
    if (!isDescent(decision)) return this.reportChange(decision);
    const edits = new Splicer();
    this.exitBytesLeft = MAX_EXIT_PASSES * Math.max(value.end - value.start, MIN_EXIT_PASS_BYTES);
    const change = yield* this.enterValue(value, decision, edits);
    const limit = this.exceededLimit;
    if (change.action !== 'keep') return limit ? { ...change, limit } : change;
    if (edits.count === 0) return change;
    return { action: 'replace', source: edits.apply(value.bytes, value.start, value.end), limit };
  }

  /** Records `limit` in `exceededLimit` and returns the change that masks `value`. */
  private maskAtLimit(value: Value, limit: Limit): Change {
    this.exceededLimit = limit;
    return maskValue(value);
  }

  /** Passes `change.match` to `onMatch`, records `change.limit`, and returns `change`. */
  private reportChange(change: Change & { match?: TMatch }): Change {
    if (change.match !== undefined) this.onMatch?.(change.match);
    this.exceededLimit ??= change.limit;
    return change;
  }

  /**
   * Appends the edits inside `value` to `edits`. Returns `keep` if those edits are final, or else the change that
   * replaces or removes the entire value.
   */
  private *enterValue(value: Value, descent: Descent<TMatch>, edits: Splicer): Steps<Change> {
    const { count: firstEdit, growth: growthBefore } = edits;
    const copied = value.kind === 'text' && value.hasEscapes ? value.readEnd - value.start : 0;
    const reread = value.lookahead ? value.readEnd - value.start : 0;
    if (value.depth >= MAX_WALK_DEPTH) return this.maskAtLimit(value, 'depth_limit');
    if (this.copiedBytes + copied > MAX_COPIED_BYTES) return this.maskAtLimit(value, 'size_limit');
    if (this.rereadBytes + reread > MAX_REREAD_BYTES) return this.maskAtLimit(value, 'work_limit');
    if (this.budget.consume((copied + reread) >> 1)) yield;

    this.copiedBytes += copied;
    this.rereadBytes += reread;
    const inner = value.isContainer ? edits : new Splicer();
    if (descent.action === 'enter') yield* this.visitChildren(value, descent.handler, inner);
    else {
      const limit = yield* searchText(value.getText(), descent.search, inner, this.budget, this.copiedBytes);
      this.exceededLimit ??= limit;
    }
    if (inner !== edits && inner.count > 0) value.editText(inner, edits);
    if (inner !== edits && descent.action === 'enter' && descent.handler.prunes)
      value.truncateAfterChild(undefined, edits);
    value.updateLengthPrefix(edits, growthBefore);
    this.copiedBytes -= copied;
    this.rereadBytes -= reread;

    if (!descent.onExit) return KEEP;
    const isChanged = edits.count > firstEdit;
    if (this.exitBytesLeft < 0) {
      edits.undo(firstEdit);
      return this.maskAtLimit(value, 'work_limit');
    }
    const exitDecision = descent.onExit(isChanged, () => {
      this.exitBytesLeft -= (isChanged ? value.end : value.readEnd) - value.start;
      return isChanged ? value.withSource(edits.apply(value.bytes, value.start, value.end, firstEdit)) : value;
    });
    if (exitDecision.action !== 'keep') edits.undo(firstEdit);
    if (isDescent(exitDecision)) return yield* this.enterValue(value, exitDecision, edits);
    return this.reportChange(exitDecision);
  }

  /** Calls `handler` for each child of `parent`, and appends the resulting changes to `edits`. */
  private *visitChildren(parent: Value, handler: Handler<TMatch>, edits: Splicer): Steps {
    const lookahead = handler.visitsLookaheadOnly ? (parent.lookahead ?? []) : undefined;
    let hasPreservedChild = false;
    let previous: Value | undefined;
    let child = lookahead ? lookahead[0] : parent.next(undefined, handler.searchesText);
    for (let index = 1; child; index++) {
      const { count: firstEdit, growth: growthBefore } = edits;
      const decision = handler.visit(child);
      const change = isDescent(decision) ? yield* this.enterValue(child, decision, edits) : this.reportChange(decision);
      if (change.action === 'replace') edits.replace(child.start, child.end, change.source);
      // An incomplete value may extend to the end of its text. Once that end is edited, nothing remains to be read.
      const isLast =
        !child.isComplete &&
        child.end === child.bytes.length &&
        (change.action === 'remove' || (edits.count > firstEdit && edits.getEnd(edits.count - 1) === child.end));
      let next: Value | undefined = lookahead?.[index];
      if (!lookahead && (parent.isContainer || !isLast)) next = parent.next(child, handler.searchesText);

      if (change.action !== 'remove') {
        const keyDecision = (parent.kind === 'map' && handler.visitKey?.(child)) || KEEP;
        const keyChange: Change = isDescent(keyDecision)
          ? yield* new Walk<TMatch>(this.budget).run(child.getKeyAsValue()!, keyDecision)
          : keyDecision;
        this.exceededLimit ??= keyChange.limit;
        child.finishMember(edits, growthBefore, keyChange.action === 'replace' ? keyChange.source : undefined);
        hasPreservedChild = true;
      } else if (parent.isContainer) parent.removeChild(child, edits, hasPreservedChild ? previous : undefined, next);
      else edits.replace(child.start, child.end, EMPTY_BYTES);

      if (this.budget.consume(VISIT_COST + ((child.readEnd - child.start) >> (child.isContainer ? 3 : 0)))) yield;
      previous = child;
      child = next;
    }
    if (!handler.prunes) return;
    if (parent.isContainer) parent.truncateAfterChild(previous, edits);
    else if (previous && /\S/.test(previous.bytes.toString('latin1', previous.end))) {
      edits.replace(previous.end, previous.bytes.length, EMPTY_BYTES);
    }
  }
}

/** Applies `decision` to `value` without pausing. Use it only for values of bounded size. */
export function applyDecision(value: Value, decision: Decision): Change {
  return isDescent(decision) ? runToCompletion(new Walk(new YieldBudget()).run(value, decision)) : decision;
}
