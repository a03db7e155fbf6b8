// Classifies a key for the `free_text` preset.
import { memoize } from '../util/memo.js';
import { CONTENT_WORD, INSIDE_CONTENT, isCalledToolNameKey } from './content-words.js';
import { isGenAiKey } from './record-keys.js';
import { toAnyOf, toWords } from './words.js';

/** Only this many characters at the end of a key are classified. */
const KEY_SUFFIX_LENGTH = 128;

/** A key that names a count or a size, such as `usage.input`, `request.body.size` or `num_results`. */
const NUMBER_WORD = new RegExp(
  [
    `\\b${toAnyOf('tokens? usage cost count')}\\b`,
    `\\b${toAnyOf('size length len bytes chars characters lines rows counts')}(?: (?:(?:un)?compressed|[kmg]i?b))?$`,
    `\\b${toAnyOf('n num number\\sof total max min')} \\w+s$`,
  ].join('|'),
);

/** Content words that also name the outcome of an operation, unless the key is about a model or a tool. */
const OUTCOME_WORD = /\b(?:result|response)$/;
const MODEL_WORD = new RegExp(
  `\\b${toAnyOf(`tool function model chat completion assistant bot rag
    open\\s?ai anthropic gemini bedrock ollama`)}s?\\b|\\b(?:user|search) \\w+$`,
);

/** The last word of a key that has a fixed set of values. */
const CATEGORY_WORD = new RegExp(
  `\\b${toAnyOf('status state outcome code reason cause action type kind category class level severity phase stage tier')}$`,
);

const PERSON = 'user enduser customer person patient contact author owner sender recipient employee member';

/** The last word of a key under which even a few words are a person's text, name or details, or a query. */
const PHRASE_WORD = new RegExp(
  `\\b${toAnyOf(`q search statement sql filter expression phrase utterance note comment remark feedback title subject
    topic task detail caption address street dob birth(?:day|\\s?date)? ${PERSON} assignee reviewer by
    (?:user|display|first|last|full|given|family|nick|sur)\\s?name`)}s?$`,
);

/** A word anywhere in a key that is about a person or a search, as in `user.city` and `search_string`. */
const PERSONAL_WORD = new RegExp(`\\b${toAnyOf(`${PERSON} search(?:ed)?`)}\\b`);

/** The last word of a key that is metadata about flattened content, as in `input.mime_type`. */
const METADATA_WORD = new RegExp(
  `\\b${toAnyOf('type kind model role status variant reason id format encoding mode ref provider')}$`,
);

/** A `name` key whose value is a person's name or the text of the task. */
const SENSITIVE_NAME = new RegExp(
  `\\b${toAnyOf('task prompt query question user enduser customer person patient contact first last full')} name$`,
);
const COMPONENT_NAME =
  /\b(?:(?:agent|tool|function|model|service|team|provider)(?: name)?|agent role|node id|(?:ai|llm) system)$/;
const NAME_KEY = /(?:^|[.:]|workflow_?|operation_?)name$/i;

/** Attributes of the semantic conventions that by definition contain no conversation, and need not be labels. */
const NON_CONTENT_KEY = new RegExp(
  `^${toAnyOf(String.raw`
    user_agent\..+ http\.(?:user_agent|route|status_text) url\.template
    http\.(?:request|response)\.header\.(?:content.(?:type|encoding)|accept(?:.encoding|.language)?|cache.control|user.agent)
    (?:os|host|cloud|device|browser|faas|service|deployment|telemetry|webengine)\.(?:[a-z_]+\.){0,2}(?:description|version|name|id|model|vendor|manufacturer|brands|platform|family|resource_id|namespace)
    process\.(?:runtime\.\w+|executable\.\w+|command) code\.(?:file\.?path|function(?:\.name)?|namespace)
    jvm\.(?:gc|memory\.pool)\.\w+ (?:exception|error)\.type db\.query\.summary cicd\.pipeline\.(?:task\.run\.)?result
    gen_ai\.(?:(?:request|response)\.model|(?:response|conversation|agent|tool\.call)\.id|agent\.name|tool\.name)`)}$`,
);

/**
 * The kind of text that a key denotes. `number` is content unless the text is a number, and `outcome` unless the text
 * is an enumerated label of a metric. `category` and `phrase` differ from `other` only in which labels are enumerated.
 */
export type KeyKind =
  'content' | 'number' | 'outcome' | 'name' | 'own_name' | 'query' | 'convention' | 'category' | 'phrase' | 'other';

export const isContentKind = (kind: KeyKind): boolean => kind === 'content' || kind === 'number' || kind === 'outcome';

export const classifyKey = memoize((fullKey): KeyKind => {
  const key = fullKey.slice(-KEY_SUFFIX_LENGTH);
  if (key === 'url.query') return 'query';
  if (NON_CONTENT_KEY.test(key)) return 'convention';
  const keyWords = toWords(key);
  const isInsideContent = INSIDE_CONTENT.test(key) && !METADATA_WORD.test(keyWords);
  if (isInsideContent && isCalledToolNameKey(key)) return 'phrase';
  if (isInsideContent || CONTENT_WORD.test(keyWords)) {
    if (NUMBER_WORD.test(keyWords)) return 'number';
    const isOutcome = OUTCOME_WORD.test(keyWords) && !isInsideContent && !MODEL_WORD.test(keyWords) && !isGenAiKey(key);
    return isOutcome ? 'outcome' : 'content';
  }
  if (COMPONENT_NAME.test(keyWords)) return 'own_name';
  if (NAME_KEY.test(key) && !SENSITIVE_NAME.test(keyWords)) return 'name';
  if (SENSITIVE_NAME.test(keyWords) || PHRASE_WORD.test(keyWords)) return 'phrase';
  if (CATEGORY_WORD.test(keyWords)) return 'category';
  return PERSONAL_WORD.test(keyWords) || isGenAiKey(key) ? 'phrase' : 'other';
});

/** Keys under which libraries repeat the span name, and error messages, which quote the span name. */
export const SPAN_NAME_COPY_KEY = /(?:msg|template|(?:exception|error)\.message|^message|^sentry\.description)$/i;
export const TASK_KEY = /(?:task(?:[._]name)?|title)$/i;

export const DATABASE_QUERY_KEY = 'db.query.text';
/** An SQL or Redis command without arguments. */
export const DATABASE_COMMAND = new RegExp(
  `^${toAnyOf(`begin commit rollback end abort vacuum analyze checkpoint
    ping info multi exec discard unwatch quit`)};?$`,
  'i',
);
