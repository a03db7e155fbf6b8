// The words in keys that denote message content. Each pattern combines the shared word groups with its own words.
import { toAnyOf } from './words.js';

const QUESTION = 'query question';
const PROMPT_AND_COMPLETION = `prompt completion ${QUESTION}`;
const TEXT = 'content text';
const MESSAGE_LIST = 'messages contents';
const CALL_DATA = 'args arguments kwargs inputs? outputs? result';
/** The last words of a key whose value is content in any context. */
const CONTENT = `${PROMPT_AND_COMPLETION} ${TEXT} input output answer`;

/** The key of a message's text. */
export const TEXT_KEY = new RegExp(
  `(?:^|[._])${toAnyOf(`${TEXT} refusal reasoning thinking system system_?prompt instructions?`)}$`,
  'i',
);

/**
 * The key of a prompt. Libraries also store complete requests under these keys, so only a value that is not a request
 * counts as message content.
 */
export const PROMPT_KEY = new RegExp(`(?:^|[._])${toAnyOf(`${PROMPT_AND_COMPLETION} prompts messages`)}$|^input$`, 'i');

/** A key inside an error whose value is content, and so is not searched for a quoted request. */
export const CONTENT_KEY = new RegExp(`${toAnyOf(CONTENT)}$`, 'i');

const MESSAGE_PARENT = toAnyOf(`${MESSAGE_LIST} prompt(?:s|_template)? inputs? user(?:_?message)? transcript documents
  (?:choices|completions?)\\.\\d+`);
const MESSAGE_SUFFIX =
  toAnyOf(`${PROMPT_AND_COMPLETION} ${MESSAGE_LIST} prompts completions inputs? instructions? user_?message
  transcript choices answer reply arguments parameters (?:tool|call)[._]?args`);

/** The key of a prompt, a conversation, a retrieved document or a call's arguments, or of a part of one. */
export const MESSAGE_KEY = new RegExp(`${MESSAGE_PARENT}\\.|${MESSAGE_SUFFIX}$`, 'i');

/**
 * The last word of a key whose value is content at any length. A suffix such as `value` in `input.value` is ignored.
 */
export const CONTENT_WORD = new RegExp(
  `\\b${toAnyOf(`${CONTENT} message msg argument arg kwarg param parameter variable result queries request response body
    reply replies instruction payload data document chunk reasoning thought transcript summary description goal
    keyword term`)}s?(?: (?:values?|json|raw|str|string|preview))?$`,
);

/** Flattened content, as in `tool.input.city`. */
export const INSIDE_CONTENT = new RegExp(`(?:^|\\.)${toAnyOf(`${CALL_DATA} argument parameters? body`)}\\.`, 'i');

/** The name of a called tool in a flattened message, as in `messages.0.tool_calls.0.function.name`. */
const CALLED_TOOL_NAME = new RegExp(
  `(?:^|\\.)${toAnyOf(String.raw`(?:tool|function)_?(?:calls?|use)(?:\.\d+)?(?:\.(?:function|tool))?[._]name
    messages\.\d+\.(?:message\.)?(?:(?:parts|contents?)\.\d+\.(?:tool_?)?|tool_?)name`)}$`,
  'i',
);
const INSIDE_ARGUMENTS = new RegExp(`(?:^|[._])${toAnyOf('args arguments? kwargs parameters? variables?')}\\.`, 'i');

export const isCalledToolNameKey = (key: string): boolean => CALLED_TOOL_NAME.test(key) && !INSIDE_ARGUMENTS.test(key);

/** A word that occurs in a sentence or an SQL statement, and hardly ever in an enumerated value. */
export const SENTENCE_WORD = new RegExp(
  `(?:^| )${toAnyOf(`i me my we our you your he she his her it its they their this that the a(?!$) an is are was am
    can do does what who why how where when which about please hi hello thanks select from into
    update\\s\\S+\\sset table(?=\\s(?!scan|lock))`)}(?:[ ']|$)`,
  'i',
);

const CALL_FIELD = toAnyOf(`${CALL_DATA} results response observation return_?value error query call(?:_?id)?`);

/** A key that the record of a tool call has and a tool definition does not. */
export const CALL_KEY = new RegExp(`^(?:tool_?|function_?)?${CALL_FIELD}$`, 'i');

/** The key of a conversation's list of messages. */
export const MESSAGE_LIST_KEY = new RegExp(`${toAnyOf(`${MESSAGE_LIST} history`)}$`, 'i');

/** Members that identify an object as a request to a model. */
export const REQUEST_KEYS = `${MESSAGE_LIST} prompt tool_choice llm`.split(' ');

/** Keys that identify an MCP message or a request to a model, even one without tools. */
export const DOCUMENT_KEYS = ['jsonrpc', 'messages', 'contents', 'model'];

/** Patterns that match anywhere in the dotted path of a value. */
export const CONTENT_PATHS = {
  call: /(?:arguments|[._]result|tool_?(?:call)?[._](?:args|input|output|response)|response\.object)(?:\.|$)/i,
  message: /(?:^|[._])(?:messages?|parts|choices|documents?|page_?content)(?:\.|$)/i,
  output: /(?:^|[._])(?:outputs?|completions?|response)(?:\.|$)/i,
  conversation: /messages|(?<!(?:exception|error).)message|prompt|completion|choice|parts|instruction|ai\.response/i,
};

// `ROLE` and `TOOL_RESULT` match the JSON text of one message.
export const ROLE =
  /"(?:role|type|part_kind)":"(system|developer|user|human|assistant|ai|model)\b|"(System|Human|AI)Message"/i;
export const TOOL_RESULT = /"(?:tool_?result|function_?response|tool_call_response|tool-return)"/i;
