// The `genai_content` preset: the keys under which libraries record prompts, responses, tool arguments and results.

/** Prepends `prefix` to each of the space-separated `suffixes`. */
const prefixKeys = (prefix: string, suffixes: string): string[] => suffixes.split(' ').map((suffix) => prefix + suffix);

const KEYS_BY_LIBRARY: Record<string, string[]> = {
  'OpenTelemetry conventions': [
    ...prefixKeys('gen_ai.', 'input.messages output.messages system_instructions prompt completion'),
    ...prefixKeys('gen_ai.', 'tool.call.arguments tool.call.result retrieval.query.text retrieval.documents'),
    ...prefixKeys('gen_ai.', 'prompt.variable.* prompt.variables memory.records memory.query.text event.content'),
  ],
  OpenLLMetry: [
    ...prefixKeys('gen_ai.prompt.*.', 'content user *arguments'),
    ...prefixKeys('gen_ai.completion.*.', 'content refusal reasoning *arguments'),
    ...prefixKeys('gen_ai.task.', 'input output'),
    ...prefixKeys('traceloop.', 'entity.input entity.output prompt.template prompt.template_variables*'),
  ],
  OpenInference: [
    ...prefixKeys('', 'input.value output.value tool.parameters tool_call.function.arguments'),
    ...prefixKeys('llm.', 'invocation_parameters function_call prompts prompts.* choices.*'),
    ...prefixKeys('llm.prompt_template.', 'template variables'),
    ...prefixKeys('llm.*put_messages.*.', 'content text data url transcript *arguments *arguments_json *_content'),
    ...prefixKeys('', '*documents.*.document.content embedding.embeddings.*.embedding.text *embedding.vector'),
    'reranker.query',
  ],
  LiteLLM: [
    ...prefixKeys('llm.*.', 'messages input contents prompt system instructions system_instruction systemInstruction'),
    ...prefixKeys('llm.*.', 'choices content output output_text candidates'),
    'message.content',
  ],
  'Vercel AI SDK': [
    ...prefixKeys('ai.', 'embedding embeddings prompt prompt.messages value values documents'),
    ...prefixKeys('ai.toolCall.', 'args input result output'),
    ...prefixKeys('ai.response.', 'text object reasoning toolCalls files'),
    ...prefixKeys('ai.result.', 'text object toolCalls'),
  ],
  'Sentry and OpenLIT': [
    ...prefixKeys('gen_ai.', 'request.messages response.text response.object response.tool_calls embeddings.input'),
    ...prefixKeys('gen_ai.', 'tool.input tool.output tool.args content.prompt content.completion content.reasoning'),
  ],
  Langfuse: [...prefixKeys('langfuse.*.', 'input output'), 'langfuse.observation.metadata.instructions'],
  'Google ADK': prefixKeys('gcp.vertex.agent.', 'llm_request llm_response tool_call_args tool_response data'),
  Genkit: prefixKeys('genkit:', 'input output init'),
  Mastra: prefixKeys('mastra.*.', 'input output'),
  'Anthropic SDK': ['anthropic.*.content'],
  MLflow: ['mlflow.spanInputs', 'mlflow.spanOutputs', 'mlflow.chat.messages', 'mlflow.chunk.value', 'instructions'],
  'pydantic-ai and Logfire': [
    ...prefixKeys('', 'model_request_parameters final_result pydantic_ai.all_messages all_messages_events'),
    ...prefixKeys('', 'tool_arguments tool_response request_data response_data events'),
  ],
  Strands: ['system_prompt'],
  'Spring AI': prefixKeys('spring.ai.tool.call.', 'arguments result'),
};

/** The preset's globs, grouped by what a match means for a rule. */
export const GENAI_CONTENT_GLOBS = {
  content: Object.values(KEYS_BY_LIBRARY).flat(),
  /** Keys that match LiteLLM's globs, such as `llm.<provider>.prompt`, but contain numbers. */
  number: prefixKeys('llm.', 'token_count.* cost.* usage.*'),
  /** Generic keys that denote content only on a GenAI event, whose body is content too. */
  event_content: prefixKeys('', 'content message message.* tool.result tool_calls tool_calls.*'),
  /** An embedding reveals its source text. Under these keys, only a long list of numbers counts as an embedding. */
  vector: ['*embedding*', '*vector*'],
};
