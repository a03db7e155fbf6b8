// Additional rules for tools in a provider's or MCP's own shape. They do not apply to telemetry, where a library may
// have recorded the tools inexactly.
import type { CustomSchema } from '../../policy/libraries.js';
import type { Value } from '../../value/value.js';
import { encodeCompleteList } from '../identity.js';
import { appendPointer, getFieldPointer, findSchemaField, type Tool } from '../read.js';
import { getWrappedSchema } from '../schema-shape.js';
import { findCustomErrors, type ToolViolation, findSchemaError } from './validate.js';

/** Yields the violations in the name, the description and the remaining schemas of `tool`. */
function* validateTool(tool: Tool): Generator<Omit<ToolViolation, 'tool'>> {
  const { name, fields, layers, origin, pointer } = tool;
  const getPointer = (field: Value): string => getFieldPointer(tool, field);
  /** Returns the field for `key`, treating a null value as absent. */
  const getField = (key: string): Value | undefined => (fields.get(key)?.kind === 'null' ? undefined : fields.get(key));
  const [nameField, description, parameters] = ['name', 'description', 'parameters'].map(getField);
  if (nameField && nameField.kind !== 'text') yield { rule: 'invalid_name', pointer: getPointer(nameField) };
  else if (name === undefined && layers.length > 0) yield { rule: 'missing_name', pointer };
  if (description && description.kind !== 'text')
    yield { rule: 'invalid_description', pointer: getPointer(description) };
  for (const schema of [origin === 'group' ? parameters : undefined, getField('outputSchema')]) {
    const errorPointer = schema && findSchemaError(schema, schema === parameters);
    if (errorPointer !== undefined) yield { rule: 'invalid_input_schema', pointer: getPointer(schema!) + errorPointer };
  }
}

/** Validates the flat list of `tools` against `custom`, and maps each error pointer back to the original shape. */
function validateCustomSchema(tools: Tool[], custom: CustomSchema): ToolViolation[] {
  const named = tools.filter(({ name }) => name !== undefined);
  const flat = encodeCompleteList(tools, true);
  return findCustomErrors(JSON.parse(flat.toString()), flat.length, custom).map((flatPointer) => {
    const [, index, key = '', inside = ''] = /^\/(\d+)(?:\/([^/]*)(.*))?$/s.exec(flatPointer) ?? [];
    const tool = named[Number(index)];
    const field = tool && (key === 'parameters' ? findSchemaField(tool) : tool.fields.get(key));
    const wrapped = field && key === 'parameters' ? getWrappedSchema(field) : undefined;
    const suffix = (wrapped ? appendPointer('', wrapped) : '') + inside;
    const pointer = field ? getFieldPointer(tool, field) + suffix : (tool?.pointer ?? '');
    return { rule: 'custom_schema', tool: tool?.name ?? '', pointer };
  });
}

/** Applies the additional rules and `custom` to `tools`, which were read from `value` at `pointer`. */
export function validateStrictly(value: Value, tools: Tool[], custom?: CustomSchema, pointer = ''): ToolViolation[] {
  const entries = value.kind === 'list' ? value.getChildren() : [];
  return [
    ...entries.flatMap(({ kind }, index): ToolViolation[] =>
      kind === 'map' ? [] : [{ rule: 'tool_not_object', tool: '', pointer: `${pointer}/${index}` }],
    ),
    ...tools.flatMap((tool) => [...validateTool(tool)].map((violation) => ({ ...violation, tool: tool.name ?? '' }))),
    ...tools.flatMap((tool) =>
      tool.inner
        ? validateStrictly(tool.inner.list, tool.inner.tools, custom, getFieldPointer(tool, tool.inner.list))
        : [],
    ),
    ...(custom ? validateCustomSchema(tools, custom) : []),
  ];
}
