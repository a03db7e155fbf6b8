// Reads the tools in a value of any shape, complete or truncated.
import { DEFINITION_IN_TEXT, LIST_KEYS, getRole } from '../conventions/tool-fields.js';
import { ORIGINAL_TYPE_KEY, OTHER_TYPE, PROVIDER_TYPES } from '../conventions/tool-names.js';
import { MAX_LOOKAHEAD, type Value } from '../value/value.js';
import { isCredentialField } from './credentials.js';
import { isNameLike, MAX_ENTRIES, readTypeIdentifier } from './fields.js';
import { getFieldRole } from './schema-shape.js';

/** Members by key. A type, name or description is stored under its role, whichever alias its key is. */
type Members = Map<string, Value>;

/** One of the objects that make up a tool: the entry itself, or the content of a wrapper. */
interface Layer {
  pointer: string;
  members: Members;
  /** The member that contains the next layer. */
  wrapper: Value | undefined;
}

export interface Tool {
  value: Value;
  type: string;
  /** Undefined for a function without a name, which is omitted from the output. */
  name: string | undefined;
  /** The `type_original` of an `_OTHER` tool, if it is a type identifier. It is also the default for `name`. */
  originalType?: string;
  pointer: string;
  /** Empty for a name-only entry. */
  layers: Layer[];
  /** The members of all layers, excluding wrappers. */
  fields: Members;
  origin: 'entry' | 'group' | 'keyed' | 'built-in' | 'standalone';
  /** The nested tool list of an OpenAI namespace. */
  inner?: { list: Value; tools: Tool[] };
}

/** Each level of lists, wrappers or serialisation costs another pass over the bytes. Real values have at most three. */
const MAX_NESTING = 8;

/** Allows 30 fields per tool in a list of the maximum length. */
const MAX_FIELDS = MAX_ENTRIES * 30;

export class ToolReader {
  readonly tools: Tool[] = [];
  readonly emptyLists: Value[] = [];
  /** Text entries that are neither serialised data nor a name. */
  readonly unstructuredTexts: Value[] = [];
  /** The value exceeds the limits on memory use, and was not read to its end. */
  isTooLarge = false;
  /** A serialised part of the value is truncated or malformed. */
  isIncomplete = false;
  private entryCount = 0;
  private fieldCount = 0;

  /** Whether the reader found a named tool or an empty list. */
  get hasOutput(): boolean {
    return this.emptyLists.length > 0 || this.tools.some(({ name }) => name !== undefined);
  }

  /** Reads a list, a single tool, or an object keyed by tool name. */
  readList(value: Value, pointer = '', nesting = 0): void {
    if (value.kind === 'text')
      return this.readText(value, pointer, nesting, (inner) => this.readList(inner, pointer, nesting + 1));
    const members = this.readMembers(value);
    if (value.kind !== 'map' || isSingleTool(members)) return this.readEntry(value, pointer, nesting);
    const listMember = LIST_KEYS.map((key) => members.get(key)).find((member) => member?.kind === 'list');
    if (listMember) return this.readEntry(listMember, appendPointer(pointer, listMember), nesting + 1);
    for (const [key, member] of members) {
      if (member.kind === 'map' && isNameLike(key) && this.checkLimits())
        this.readTool(member, appendPointer(pointer, member), nesting, 'keyed');
    }
  }

  /** Reads an object that was found by its shape. It is preserved without a name, since its key may be the name. */
  readStandalone(value: Value): void {
    this.readTool(value, '', 0, 'standalone');
  }

  /** Reads one list entry: a tool, a nested list, or text that contains either. */
  readEntry(value: Value, pointer = '', nesting = 0, origin: 'entry' | 'group' = 'entry'): void {
    if (nesting > MAX_NESTING) return;
    if (value.kind === 'text')
      this.readText(value, pointer, nesting, (inner) => this.readEntry(inner, pointer, nesting + 1, origin));
    else if (value.kind === 'map') this.readObject(value, pointer, nesting, origin);
    else if (value.kind === 'list') {
      if (!value.getChild(0) && value.isComplete) this.emptyLists.push(value);
      for (let index = 0, item; (item = value.getChild(index)); index++) {
        this.entryCount++;
        // A key in a list indicates an unbalanced quote, so the supposed key could be any text.
        if (!this.checkLimits() || item.key !== undefined) break;
        this.readEntry(item, `${pointer}/${index}`, nesting + 1, origin);
      }
    }
  }

  /** Reads a tool, or a Gemini entry, which contains groups of functions and built-in tools by key. */
  private readObject(value: Value, pointer: string, nesting: number, origin: Tool['origin']): void {
    const members = this.readMembers(value);
    if (members.get('name')?.kind === 'text') return this.readTool(value, pointer, nesting, origin, members);
    const present = [...members.values()].filter((member) => member.kind !== 'null');
    const areBuiltIns =
      present.every(isBuiltIn) && (present.length === 1 || present.some(({ key }) => PROVIDER_TYPES.test(key!)));
    if (!(areBuiltIns && value.isComplete) && !present.some(isGroup))
      return this.readTool(value, pointer, nesting, origin, members);
    for (const member of present) {
      if (!this.checkLimits()) break;
      if (isGroup(member)) this.readEntry(member, appendPointer(pointer, member), nesting + 1, 'group');
      else if (isBuiltIn(member) && !isCredentialField(member.key!, member))
        this.readTool(member, appendPointer(pointer, member), nesting, 'built-in');
    }
  }

  /** Reads serialised data through `read`, or records a name-only entry or unstructured text. */
  private readText(value: Value, pointer: string, nesting: number, read: (inner: Value) => void): void {
    if (nesting >= MAX_NESTING || !value.getChild(0)) {
      const text = nesting > 0 ? value.getString() : undefined;
      const name = text === undefined || isNameLike(text) ? text : extractLeadingName(text);
      if (name === undefined || name !== text) this.unstructuredTexts.push(value);
      if (name !== undefined)
        this.tools.push({ value, type: 'function', name, pointer, layers: [], fields: new Map(), origin: 'entry' });
      return;
    }
    for (let index = 0, document; (document = value.getChild(index)) && this.checkLimits(); index++) {
      if (index > 0) this.entryCount++;
      read(document);
      this.isIncomplete ||= !document.isComplete;
      // Only objects occur as JSON Lines.
      if (!document.isComplete || document.kind !== 'map') return;
    }
  }

  /** Unwraps the layers of `value`, determines its type and name, and appends the tool to `tools`. */
  private readTool(value: Value, pointer: string, nesting: number, origin: Tool['origin'], members?: Members): void {
    members ??= this.readMembers(value);
    const layers: Layer[] = [];
    for (let layerPointer = pointer; ;) {
      const wrapper = layers.length < MAX_NESTING && origin !== 'standalone' ? findWrapper(members) : undefined;
      layers.push({ pointer: layerPointer, members, wrapper });
      if (!wrapper) break;
      members = this.readMembers(wrapper.unwrap());
      layerPointer = appendPointer(layerPointer, wrapper);
    }
    const fields = layers.length === 1 ? members : mergeLayers(layers);
    const type = origin === 'built-in' ? value.key! : readType(fields.get('type'));
    const isOtherType = type === OTHER_TYPE && origin !== 'built-in';
    const originalType = isOtherType ? readTypeIdentifier(fields.get(ORIGINAL_TYPE_KEY)) : undefined;
    let name =
      origin === 'built-in' ? type : (readName(fields.get('name')) ?? (origin === 'keyed' ? value.key : undefined));
    if (type !== 'function') name ??= fields.get('server_label')?.getString();
    if (type !== 'function' && value.isComplete) name ??= originalType ?? type;
    if (fields.has('description')) name ??= fields.get('id')?.getString();
    if (origin === 'standalone') name ??= '';
    const tool: Tool = { value, type, name, originalType, pointer, layers, fields, origin };
    this.tools.push(tool);
    const list = type === 'namespace' && origin !== 'standalone' ? fields.get('tools') : undefined;
    if (list?.kind !== 'list') return;
    const [toolCount, emptyListCount] = [this.tools.length, this.emptyLists.length];
    this.readEntry(list, getFieldPointer(tool, list), nesting + 1);
    this.emptyLists.length = emptyListCount;
    tool.inner = { list, tools: this.tools.splice(toolCount) };
  }

  /**
   * Indexes the children of a map by key, or by role for type, name and description, where the exact key wins. Also
   * updates `fieldCount` and `isTooLarge`.
   */
  private readMembers(value: Value): Members {
    const members: Members = new Map();
    const children = value.kind === 'map' ? value.getChildren() : [];
    this.isTooLarge ||= children.length >= MAX_LOOKAHEAD;
    this.fieldCount += children.length;
    for (const child of children) {
      const { key } = child;
      const role = getRole(key);
      const id = child.kind !== 'map' && (role === 'type' || role === 'name' || role === 'description') ? role : key;
      if (id !== undefined && (id === key || members.get(id)?.key !== id)) members.set(id, child);
    }
    return members;
  }

  /** Returns whether the counts are within the limits, and sets `isTooLarge` if not. */
  private checkLimits(): boolean {
    const isWithinLimits =
      this.entryCount <= MAX_ENTRIES && this.tools.length < MAX_ENTRIES && this.fieldCount <= MAX_FIELDS;
    this.isTooLarge ||= !isWithinLimits;
    return isWithinLimits;
  }
}

/** Returns the type in `field`, by default `function`. Java prints `_OTHER` without quotes. */
function readType(field: Value | undefined): string {
  return field?.getString() ?? (readTypeIdentifier(field) === OTHER_TYPE ? OTHER_TYPE : 'function');
}

/** Returns the name or type in `field`: a string, or a word that was printed without quotes. */
export function readName(field: Value | undefined): string | undefined {
  const word =
    field?.kind === 'other' && field.isComplete && field.end - field.start <= 128 ? field.getText().toString() : '';
  return /^[a-z_][\w.-]*$/i.test(word) ? word : field?.getString();
}

const isGroup = ({ kind, key }: Value): boolean => kind === 'list' && getRole(key) === 'group';

const isBuiltIn = ({ kind, key }: Value): boolean =>
  kind === 'map' && (getRole(key) ?? 'schema_or_arguments') === 'schema_or_arguments' && isNameLike(key!);

/** Finds a provider's wrapper or, in an entry without a name, any member that is itself a definition. */
function findWrapper(members: Members): Value | undefined {
  for (const [key, member] of members) if (getRole(key) === 'wrapper' && member.unwrap().kind === 'map') return member;
  if (members.has('name')) return undefined;
  return [...members.values()].find((member) => {
    if (member.kind !== 'map' || getRole(member.key)) return false;
    const roles = member.getChildren().map(({ key }) => getRole(key));
    return roles.includes('name') && (roles.includes('description') || roles.includes('schema'));
  });
}

/** Returns the tool name at the start of unstructured text such as `get_weather, whose arguments are {…}`. */
function extractLeadingName(text: string): string | undefined {
  return DEFINITION_IN_TEXT.test(text) ? /^[\w.-]{1,64}(?=[,:] )/.exec(text)?.[0] : undefined;
}

/** Merges the members of `layers`. The outermost type and name take precedence, and the innermost of other fields. */
function mergeLayers(layers: Layer[]): Members {
  const fields: Members = new Map();
  for (const { members, wrapper } of layers) {
    for (const [key, member] of members) {
      const isResolved = (key === 'type' || key === 'name') && fields.get(key)?.kind === 'text';
      if (member !== wrapper && !isResolved) fields.set(key, member);
    }
  }
  return fields;
}

/** Distinguishes a single tool from an object keyed by tool name, where `name` or `description` would be an object. */
function isSingleTool(members: Members): boolean {
  const values = [...members.values()];
  if (values.length > 1 && values.every(({ kind }) => kind === 'map')) return false;
  return values.some(({ key, kind }) => {
    const role = getRole(key);
    if (role === 'type' || role === 'name' || role === 'description') return kind !== 'map';
    return role !== undefined && role !== 'schema_or_arguments';
  });
}

/** Appends the escaped key of a member to the JSON pointer `pointer`. */
export function appendPointer(pointer: string, { key = '' }: Value): string {
  return `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
}

export const getFieldPointer = ({ layers }: Tool, field: Value): string =>
  appendPointer(layers.find(({ members }) => [...members.values()].includes(field))!.pointer, field);

/** Counts `tools`, including the tools inside namespaces. */
export const countTools = (tools: Tool[]): number =>
  tools.reduce((count, { inner }) => count + (inner ? countTools(inner.tools) : 0), tools.length);

/** Returns a tool's parameter schema: `parameters`, or another schema field if that is absent or null. */
export function findSchemaField({ fields }: Tool): Value | undefined {
  let schema = fields.get('parameters');
  for (const field of fields.values()) {
    if (getFieldRole(field) === 'schema' && (schema === undefined || schema.kind === 'null')) schema = field;
  }
  return schema;
}
