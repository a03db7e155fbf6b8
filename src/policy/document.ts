// The types of a policy document. config/schemas/policy.schema.json validates and documents it.

export type Mode = 'enforce' | 'report';
type SecretDetector = 'api_key' | 'credential' | 'jwt' | 'private_key';
type PersonalDetector = 'email' | 'credit_card' | 'phone' | 'iban' | 'us_ssn' | 'national_id' | 'ip_address';
export type DetectorName = SecretDetector | PersonalDetector | 'media';
type Preset = 'genai_content' | 'free_text' | 'credentials';
export type ActionName = 'drop' | 'mask' | 'label' | 'hash' | 'truncate';
export type ResourceMatch = Record<string, string | number | boolean>;

export interface ToolsDocument {
  mode?: Mode;
  description?: 'keep' | 'strip' | { max_chars: number };
  parameters?: 'keep' | 'strip';
  other_fields?: 'keep' | 'strip' | string[];
  max_bytes?: number;
  annotate?: 'none' | 'violations' | 'all';
  schema?: object | boolean;
}

/** Returns the maximum length of a description: 0 for `strip`, Infinity for `keep`, and otherwise `max_chars`. */
export const getDescriptionChars = ({ description = 'strip' }: Pick<ToolsDocument, 'description'>): number =>
  description === 'strip' ? 0 : description === 'keep' ? Infinity : description.max_chars;

export interface OverrideDocument {
  match: { resource?: ResourceMatch; tool?: string; exporter?: string };
  tools: ToolsDocument;
}

export interface RedactDocument {
  name: string;
  mode?: Mode;
  match?: { resource: ResourceMatch };
  keys?: string[];
  except_keys?: string[];
  except_exporters?: string[];
  body?: true;
  preset?: Preset;
  detect?: DetectorName[];
  pattern?: string;
  allow?: string[];
  allow_client_addresses?: boolean;
  action: ActionName;
  max_chars?: number;
}

export interface LocationDocument {
  key: string;
  path?: string;
  holds?: 'list' | 'tool' | 'description' | 'parameters' | 'nothing';
}

export interface PolicyDocument {
  tools?: ToolsDocument;
  overrides?: OverrideDocument[];
  ignore?: { library?: string; resource?: ResourceMatch; rule?: string }[];
  redact?: RedactDocument[];
  locations?: LocationDocument[];
  catalog?: { exporter?: string };
}

/** A policy error that schema validation cannot detect. `path` is its location in the document. */
export class PolicyError extends Error {
  override name = 'PolicyError';

  constructor(
    readonly path: (string | number)[],
    message: string,
  ) {
    super(message);
  }
}
