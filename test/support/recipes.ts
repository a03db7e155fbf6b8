import { readFileSync } from 'node:fs';
import { expect } from 'vitest';

/** Returns the first code block under `heading` in docs/recipes.md that starts with `prefix`. */
export function readCodeBlock(heading: string, prefix: string) {
  const sections = readFileSync('docs/recipes.md', 'utf8').split(/^##+ /m);
  const section = sections.find((text) => text.startsWith(`${heading}\n`)) ?? '';
  const block = [...section.matchAll(/^```\w+\n([^`]*)/gm)].find(([, text]) => text.startsWith(prefix));
  if (!block) throw new Error(`No block under "${heading}" starts with "${prefix}"`);
  return block[1];
}

/**
 * Returns the example for `file` under `heading`. `addresses` must specify a replacement for every address in the
 * example, so that a test never contacts a documented address.
 */
export const readExample = (heading: string, file: string, addresses: Record<string, string> = {}) =>
  readCodeBlock(heading, `# ${file}\n`).replace(/https?:\/\/[\w.:-]+|[\d.]{7,}:\d+/g, (address) => {
    expect(addresses).toHaveProperty([address]);
    return addresses[address];
  });
