// What a value's place says: whether it is about GenAI, or part of a conversation.
import { CONTENT_PATHS, PROMPT_KEY, REQUEST_KEYS, TEXT_KEY } from '../../conventions/content-words.js';
import { GEN_AI_WORD, PATH_LENGTH, SPAN_KIND_KEYS, TOOL_NAME_KEYS } from '../../conventions/record-keys.js';
import type { RecordContext } from '../../value/record-context.js';
import type { Value } from '../../value/value.js';

const hasSibling = ({ parent }: Value, keys: string[]): boolean => keys.some((key) => parent?.getMembers().has(key));

/** Whether it is inside a call's arguments or result, or a structured reply. These are the application's own data. */
export const isInsideCall = (value: Value): boolean => CONTENT_PATHS.call.test(value.getPathSuffix(PATH_LENGTH));

/** Tools inside a call, a turn or a retrieved document, or on the record of a tool that ran, were not offered to a model. */
export const isInsideMessage = (value: Value): boolean =>
  isInsideCall(value) || CONTENT_PATHS.message.test(value.getPathSuffix(PATH_LENGTH));

/** A reply may repeat the list that it was offered, but a single object in it is what a model or a step made. */
export const isInsideOutput = (value: Value): boolean => CONTENT_PATHS.output.test(value.getPathSuffix(PATH_LENGTH));

export const isToolCallRecord = (record: RecordContext): boolean =>
  TOOL_NAME_KEYS.some((key) => record.attributes.get(key) !== undefined) ||
  SPAN_KIND_KEYS.some((key) => record.attributes.get(key)?.toLowerCase() === 'tool');

export function hasGenAiContext(value: Value, record: RecordContext): boolean {
  return (
    record.hasGenAiKey() ||
    record.isGenAiEvent() ||
    GEN_AI_WORD.test(value.getPathSuffix(PATH_LENGTH)) ||
    hasSibling(value.findNearestKeyed(), REQUEST_KEYS)
  );
}

const isStandaloneDefinition = (text: Value): boolean =>
  ['name', 'function'].some((key) => text.getChild(0)?.getMembers().has(key)) &&
  !text.getChild(0)!.getMembers().has('tools');

/** Whether a text is what a person or a model said, which stays as it is even if it looks like a definition. */
export function isMessageContent(text: Value, record: RecordContext): boolean {
  const member = text.findNearestKeyed();
  const key = member.key?.slice(-PATH_LENGTH);
  if (key === undefined) return false;
  if (!TEXT_KEY.test(key))
    return PROMPT_KEY.test(key) && (key !== 'input' || hasSibling(member, ['model'])) && isStandaloneDefinition(text);
  const roleKey = key.replace(/\w+$/, 'role');
  const role = member.parent ? member.parent.getMembers().get(roleKey)?.getString() : record.attributes.get(roleKey);
  if (role !== undefined) return role !== 'tool';
  return (
    record.isGenAiEvent() ||
    CONTENT_PATHS.conversation.test(text.getPathSuffix(PATH_LENGTH)) ||
    hasSibling(member, ['messages']) ||
    /text$|thinking|reasoning/.test(member.parent?.getMembers().get('type')?.getString() ?? '')
  );
}
