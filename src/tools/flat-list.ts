// Writes tools of any input shape as the convention's flat list.
import { ByteWriter } from '../json/byte-writer.js';
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from '../json/chars.js';
import { writeQuoted } from '../json/strings.js';
import type { ToolPolicy } from '../policy/tool-policy.js';
import { applyChange } from '../value/decision.js';
import { toJson } from '../value/to-json.js';
import type { Value } from '../value/value.js';
import { applyDecision } from '../value/walk.js';
import { type FieldSelection, stripField, keepsInnerTools, resolvePolicy, deriveInnerPolicy } from './allow-list.js';
import { stripUrlSecrets } from './credentials.js';
import { findSchemaField, type Tool } from './read.js';
import { unwrapSchema, getFieldRole } from './schema-shape.js';

class FlatListWriter extends ByteWriter {
  /** Writes `tools` as a JSON array, omitting those without a name. */
  writeList(tools: Tool[], policy: ToolPolicy, selection: FieldSelection): void {
    this.writeByte(OPEN_ARRAY);
    for (const tool of tools)
      if (tool.name !== undefined) this.writeTool(tool, tool.name, resolvePolicy(tool.name, policy), selection);
    this.writeByte(CLOSE_ARRAY);
  }

  /** Writes `tool` as one flat JSON object, with its fields stripped by `policy` and its schema under `parameters`. */
  private writeTool(tool: Tool, name: string, policy: ToolPolicy, selection: FieldSelection): void {
    const { fields } = tool;
    const isBuiltIn = tool.origin === 'built-in';
    const schema = policy.keepsParameters ? findSchemaField(tool) : undefined;
    const isWritable = (field?: Value): boolean => !isBuiltIn && field?.kind === 'text' && field.isComplete;
    this.writeSeparator();
    this.writeByte(OPEN_OBJECT);
    if (!isWritable(fields.get('type'))) this.writeKey('type').writeText(tool.type);
    if (!isWritable(fields.get('name')) && name !== tool.originalType) this.writeKey('name').writeText(name);
    for (const [key, field] of fields) {
      const role = getFieldRole(field);
      if (role === 'schema' && field !== schema) continue;
      // The members of a built-in tool are its settings, not tool fields.
      if (isBuiltIn && (role === 'type' || role === 'name' || (!role && !policy.keepsField(key)))) continue;
      if ((role === 'type' || role === 'name') && !isWritable(field)) continue;
      if (keepsInnerTools(tool, field, policy, selection))
        this.writeKey(key).writeList(tool.inner!.tools, deriveInnerPolicy(policy), selection);
      else if (key === 'type') this.writeKey(key).writeText(tool.type);
      else if (key === 'name') this.writeKey(key).writeText(name);
      else {
        const stripped = applyChange(field, applyDecision(field, stripField(tool, field, policy, selection)));
        if (stripped && role === 'schema') this.writeKey('parameters').copy(toJson(unwrapSchema(stripped)));
        else if (stripped) this.writeKey(key).copy(toJson(stripped));
      }
    }
    this.writeByte(CLOSE_OBJECT);
  }

  /** Writes a comma, unless the last byte opens an array or object. */
  private writeSeparator(): void {
    const last = this.bytes[this.length - 1];
    if (last !== OPEN_ARRAY && last !== OPEN_OBJECT) this.writeByte(COMMA);
  }

  /** Writes a comma if needed, then the quoted `key` and a colon. */
  private writeKey(key: string): this {
    this.writeSeparator();
    this.writeText(key);
    this.writeByte(COLON);
    return this;
  }

  /** Writes `text` as a JSON string, with URL secrets stripped. */
  private writeText(text: string): void {
    if (/^[\w.-]*$/.test(text)) {
      this.writeByte(QUOTE);
      this.writeAscii(text);
      return this.writeByte(QUOTE);
    }
    const bytes = stripUrlSecrets(Buffer.from(text));
    writeQuoted(this, bytes, 0, bytes.length);
  }
}

/** Returns the JSON list of the named `tools`, with the fields that `policy` and `selection` allow. */
export function encodeFlatList(tools: Tool[], policy: ToolPolicy, selection: FieldSelection): Buffer {
  const writer = new FlatListWriter(1024);
  writer.writeList(tools.slice(0, selection.toolCount), policy, selection);
  return writer.finish();
}
