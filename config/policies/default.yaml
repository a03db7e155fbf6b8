# yaml-language-server: $schema=../schemas/policy.schema.json
# The policy that applies if none is specified. Each tool definition is reduced to its type, its name, and its fields
# that are booleans or numbers. There are no redaction rules, so prompts and replies are exported unchanged.
tools:
  mode: enforce
  description: strip
  parameters: strip
  other_fields: strip
  annotate: violations
