// The names that identify a value as a tool: its type, its own name, its key and its class.

/** The types, and for Gemini the keys, of the tools that providers define. */
export const PROVIDER_TYPES =
  /^(?:(?:function|custom|mcp|provider(?:-defined)?|retrieval|_other)$|(?:enterprise_?)?web_?(?:search|fetch)|file_?search|code_?(?:interpreter|execution)|computer(?:$|_?use|_\d)|bash_\d|text_editor|image_generation|google_?(?:search|maps)|url_?context)/i;

/** The `PROVIDER_TYPES` that also occur outside GenAI, for example in shop or cloud data. */
export const AMBIGUOUS_TYPES = /^(?:custom|provider|retrieval|computer)$/i;

/** Whether `type`, such as `mcp` or `file_search`, occurs only on a provider's built-in tool. */
export const isBuiltInType = (type: string): boolean =>
  type !== 'function' && PROVIDER_TYPES.test(type) && !AMBIGUOUS_TYPES.test(type);

/** The GenAI conventions write a built-in tool as `{"type":"_OTHER","type_original":"web_search_20250305"}`. */
export const OTHER_TYPE = '_OTHER';
export const ORIGINAL_TYPE_KEY = 'type_original';

/** Matches `get_weather` and `getWeather`, but neither `hammer` nor `Claw hammer`. */
export const IDENTIFIER = /^[a-z][a-z\d]*(?:_|[A-Z])\w+$/;

/** The key of a single tool, and the class name in its repr. */
export const TOOL_KEY = /(?:tool|function)(?:[._]?(?:spec|def|definition|metadata))?$/i;
export const TOOL_CLASS = /Tool(?!Call|Result|Execution|Use|Message)|Function(?:Decl|Def)/;
