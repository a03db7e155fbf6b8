// A request that was read from a file, independent of the file's format.
import { DEFAULT_EXPORTER } from '../../../config/settings.js';
import type { Batch } from '../../../otlp/batch.js';
import { MalformedError } from '../../../otlp/outcome.js';
import type { Policy } from '../../../policy/policy.js';
import { Processor } from '../../../processor/processor.js';
import type { ProcessResult } from '../../../processor/request-walk.js';
import { UsageError } from '../../../util/errors.js';

export interface SavedRequest {
  /** A `list` of tools, or a `document` such as a provider's request, is processed as one value. */
  content: 'telemetry' | 'list' | 'document';
  /** Only an OTLP/JSON object can contain more than one batch, since each signal has its own key. */
  batches: (Pick<Batch, 'signal' | 'body'> | { key: string; body: Buffer })[];
  /** The file name for messages, with a line number or byte offset if there is one. */
  location: string;
  /** Serializes the processed `bodies`, one for each of `batches`, in the file's format. */
  encodeOutput(bodies: Buffer[]): Buffer;
}

export type SavedRequestStream = AsyncGenerator<SavedRequest, void, void>;

/** Size of the processor's cache. Files repeat their tool sets as live traffic does. */
export const CACHE_BYTES = 64 << 20;

/** The attribute key for a document. Under `llm.*`, the `genai_content` preset distinguishes messages from settings. */
export const DOCUMENT_KEY = 'llm.file';

/** Prefixes an input error with `location`. Any other error is a bug, and is returned unchanged with its stack. */
const addErrorLocation = (location: string, error: unknown): unknown =>
  error instanceof MalformedError || error instanceof UsageError
    ? new UsageError(`${location}: ${error.message}`)
    : error;

/** Runs `operation`, and prefixes any input error that it throws with `location`. */
export function withErrorLocation<T>(location: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw addErrorLocation(location, error);
  }
}

/**
 * Returns `policy` adapted to saved documents: validation is strict, and `tools` and `result.tools` always count as
 * tool lists.
 */
const deriveDocumentPolicy = (policy: Policy): Policy => ({
  ...policy,
  locations: [...policy.locations, ...['tools', 'result.tools'].map((path) => ({ key: DOCUMENT_KEY, path }))],
  getToolPolicy: (...source) => ({ ...policy.getToolPolicy(...source), strictValidation: true }),
});

/** Returns a function that processes each batch of a request as `serve` would for `exporter`. */
export function createFileProcessor(
  policy: Policy,
  { exporter = DEFAULT_EXPORTER, listsAllViolations = false },
): (saved: Omit<SavedRequest, 'encodeOutput'>) => Promise<Pick<ProcessResult, 'body' | 'sources'>[]> {
  const options = { cacheBytes: CACHE_BYTES, listsAllViolations };
  const defaultProcessor = new Processor(policy, options);
  const documentProcessor = new Processor(deriveDocumentPolicy(policy), options);
  return async ({ content, batches, location }) => {
    const processor = content === 'document' ? documentProcessor : defaultProcessor;
    try {
      const results = [];
      for (const batch of batches) {
        if ('key' in batch) results.push(await processor.processValue(batch.key, batch.body, exporter));
        else results.push(await processor.process(batch.signal, batch.body, undefined, exporter));
      }
      return results;
    } catch (error) {
      throw addErrorLocation(location, error);
    }
  };
}
