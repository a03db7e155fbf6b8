// The distinct tool sets of a batch, which the processor passes to the catalog.
import type { ToolContent } from '../conventions/tool-attributes.js';
import type { ToolIdentity } from '../tools/identity.js';
import type { Value } from '../value/value.js';
import type { KeyPlan } from './engine.js';

/** The limit on the bytes copied from one batch. Further tool sets are catalogued when they recur. */
const MAX_BATCH_BYTES = 6 * 1024 * 1024;
/** The approximate memory of a set, apart from its values. */
const OVERHEAD_BYTES = 2048;

/** The tool set of one record: one list, or all its standalone tools. */
export interface RecordTools {
  content: ToolContent;
  /** Whether the location of the tools is known to contain only tools. */
  isCertain: boolean;
  /** The record has dropped attributes, which may have been fields of these tools. */
  mayLackFields?: boolean;
  identities: ToolIdentity[];
  /** The values that contain the tools, each with the plan of its attribute. */
  locations: { value: Value; plan: KeyPlan }[];
}

/** A tool set and its first record in the batch. All its bytes are copies, so it may outlive the request. */
export interface ToolSet extends RecordTools {
  hash: string;
  /** The service's name after redaction. */
  service: string;
  /** Distinguishes services even if the policy redacts their names. */
  serviceId: string;
  /** The instrumentation scope and the attribute's key pattern. Each source serializes a tool differently. */
  source: string;
  /** The encoded `resource` fields of a ResourceLogs message. */
  resourceFields: Buffer;
  traceId: Buffer | undefined;
  spanId: Buffer | undefined;
}

export class ToolSetCollector {
  /** By service and hash. */
  readonly toolSets = new Map<string, ToolSet>();
  private byteCount = 0;

  /** Calls `copyToolSet` only if `id` is new, and the batch's limit has not been reached. */
  add(id: string, copyToolSet: () => ToolSet): void {
    if (this.byteCount >= MAX_BATCH_BYTES || this.toolSets.has(id)) return;
    const toolSet = copyToolSet();
    this.toolSets.set(id, toolSet);
    this.byteCount += toolSet.locations.reduce((sum, { value }) => sum + value.end - value.start, OVERHEAD_BYTES);
  }
}
