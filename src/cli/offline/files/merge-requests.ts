// Merges the requests that were parsed from one JSON object, so that they are written back as one object.
import type { SavedRequest } from './saved-request.js';

const OPENING = Buffer.from('{');
const SEPARATOR = Buffer.from(',');
const CLOSING = Buffer.from('}\n');

/** Returns one line with the JSON object that consists of `members`, each of which is `"key":value` text. */
export function joinMembers(members: Buffer[]): Buffer {
  const separated = members.flatMap((member) => [SEPARATOR, member]).slice(1);
  return Buffer.concat([OPENING, ...separated, CLOSING]);
}

/** Merges two requests. `first` and `second` must each encode to a one-line JSON object, and have no key in common. */
export function mergeRequests(first: SavedRequest, second: SavedRequest): SavedRequest {
  function encodeOutput(bodies: Buffer[]): Buffer {
    const firstCount = first.batches.length;
    const lines = [first.encodeOutput(bodies.slice(0, firstCount)), second.encodeOutput(bodies.slice(firstCount))];
    const members = lines.map((line) => line.subarray(OPENING.length, -CLOSING.length));
    return joinMembers(members.filter(({ length }) => length > 0));
  }
  return { ...first, batches: [...first.batches, ...second.batches], encodeOutput };
}
