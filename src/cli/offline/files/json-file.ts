// Splits a text file into JSON values. JSON Lines are streamed; any other text is read into memory completely.
import { decodeText } from '../../../config/files/files.js';
import { skipBom, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../../../json/chars.js';
import { END, JsonScanner } from '../../../json/scanner.js';
import { UsageError } from '../../../util/errors.js';
import type { FileReader } from './file-reader.js';
import { parseOtlpRequest, parseJsonRequest } from './json-request.js';
import type { SavedRequest, SavedRequestStream } from './saved-request.js';
import { createToolRequest } from './tool-file.js';

const FORMATS = 'JSON that contains tools, OTLP/JSON or OTLP protobuf';
const SYNTAX_HINT = 'comments, single quotes, trailing commas and NaN are not allowed';

/** Detects server-sent events, an MCP server's HTTP response. Matches the ids and comments before the first event. */
const SERVER_SENT_EVENTS = /^(?:(?:id|retry)?:[^\n]*\n|\s)*(?=(?:event|data): )/;

const isBlank = (text: Buffer): boolean => new JsonScanner(text, skipBom(text)).peek() === END;

function isSingleObject(text: Buffer): boolean {
  const scanner = new JsonScanner(text, skipBom(text));
  return scanner.peek() === OPEN_OBJECT && scanner.scanValue() && scanner.peek() === END;
}

/** Formats the scanner's position as `line:column`. `firstLine` is the line number at which its input starts. */
function formatPosition({ bytes, position }: JsonScanner, firstLine: number): string {
  const lines = bytes.toString('utf8', 0, position).split('\n');
  return `${firstLine + lines.length - 1}:${lines.at(-1)!.length + 1}`;
}

/** Yields the requests in `bytes`, which is the complete file `name`, or only its line number `line`. */
function* parseRequests(bytes: Buffer, name: string, line?: number): Generator<SavedRequest, void, void> {
  const location = line ? `${name}:${line}` : name;
  const text = Buffer.from(decodeText(bytes, location).trimEnd());
  const scanner = new JsonScanner(text);
  const formatError = (cause: string): string => `${name}:${formatPosition(scanner, line ?? 1)}: ${cause}`;
  const formatSyntaxError = (): string =>
    formatError(`not valid JSON; ${scanner.peek() === END ? 'unexpected end of input' : SYNTAX_HINT}`);

  const firstByte = scanner.peek();
  let preamble;
  if (firstByte === END) throw new UsageError(`${location} is empty`);
  if (firstByte === OPEN_OBJECT) {
    // The text may contain several concatenated objects, as jq writes them.
    while (scanner.peek() !== END) {
      const start = scanner.position;
      if (!scanner.scanValue()) throw new UsageError(formatSyntaxError());
      yield parseJsonRequest(text.subarray(start, scanner.position), location);
    }
  } else if (!line && (firstByte === OPEN_ARRAY || firstByte === QUOTE)) {
    if (!scanner.scanValue() || scanner.peek() !== END) {
      if (firstByte === QUOTE) throw new UsageError(formatSyntaxError());
      // A tool list with invalid JSON is reported as a violation, so the syntax error is not fatal.
      console.error(formatSyntaxError());
    }
    yield parseJsonRequest(text, location);
  } else if (!line && (preamble = SERVER_SENT_EVENTS.exec(text.toString('latin1', 0, 4096)))) {
    const prefix = text.subarray(0, preamble[0].length);
    const request = createToolRequest('document', bytes.subarray(skipBom(bytes) + prefix.length), location);
    yield { ...request, encodeOutput: (bodies) => Buffer.concat([prefix, request.encodeOutput(bodies)]) };
  } else
    throw new UsageError(formatError(line ? 'expected a JSON object' : `expected ${FORMATS}; JSON has no comments`));
}

/** Yields the requests in a text file, which is read as JSON Lines if its first non-blank line is a complete object. */
export async function* readJsonFile(reader: FileReader): SavedRequestStream {
  const { name } = reader;
  const blankLines = [];
  let line = await reader.readLine();
  for (; line.length > 0 && isBlank(line); line = await reader.readLine()) blankLines.push(line);
  if (!isSingleObject(line))
    return yield* parseRequests(Buffer.concat([...blankLines, line, await reader.readAtLeast(Infinity)]), name);

  for (let lineNumber = blankLines.length + 1; line.length > 0; line = await reader.readLine(), lineNumber++) {
    if (isBlank(line)) continue;
    // The OTLP/JSON converter validates the syntax itself, so trying it first avoids a second pass over most lines.
    const request = parseOtlpRequest(line.subarray(skipBom(line)), `${name}:${lineNumber}`);
    yield* request ? [request] : parseRequests(line, name, lineNumber);
  }
}
