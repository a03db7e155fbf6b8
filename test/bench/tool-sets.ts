import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Random } from '../support/random.js';

const WORDS = `the of a to and in for with when from order customer account invoice search list update create status
  date range page results filter optional default must value name identifier returns record message file user's café
  "exact" (inclusive) 2024 e.g. 100 id; amount, item.`.split(/\s+/);

/** Returns random words with a total length of at least `bytes` characters. */
export function generateText(random: Random, bytes: number) {
  let text = '';
  while (text.length < bytes) text += random.pick(WORDS) + (random.nextInt(25) === 0 ? '.\n' : ' ');
  return text;
}

/** Generates an MCP tool of about 1 KB, the typical size of a real tool. */
function generateTool(random: Random, index: number) {
  const generateProperty = () => ({
    type: random.pick(['string', 'string', 'integer', 'boolean']),
    description: generateText(random, 20 + random.nextInt(90)),
    ...(random.nextInt(5) === 0 && { enum: Array.from({ length: 4 }, (_, i) => `choice_${i}`) }),
  });
  const names = Array.from({ length: 2 + random.nextInt(7) }, (_, i) => `argument_${i}`);
  const properties = Object.fromEntries(names.map((name) => [name, generateProperty()]));
  return {
    name: `tool_${index}`,
    description: generateText(random, 60 + random.nextInt(300)),
    inputSchema: { type: 'object', properties, required: names.slice(0, 2) },
  };
}

/** Returns tools in the semantic convention's shape, from the MCP `tools/list` results in `directory` or generated. */
export function createToolPool(random: Random, directory?: string) {
  const tools = directory
    ? readdirSync(directory)
        .filter((name) => name.endsWith('.json'))
        .flatMap((name) => JSON.parse(readFileSync(join(directory, name), 'utf8')))
    : Array.from({ length: 150 }, (_, index) => generateTool(random, index));
  return tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    name,
    description,
    parameters: inputSchema,
  }));
}

/** Returns `count` random tools from `pool`. A tool repeats only after `pool` is exhausted. */
export function sampleTools(random: Random, pool: any[], count: number) {
  const remaining = [...pool];
  return Array.from(
    { length: count },
    () => remaining.splice(random.nextInt(remaining.length), 1)[0] ?? random.pick(pool),
  );
}
