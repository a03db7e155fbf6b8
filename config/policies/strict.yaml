# yaml-language-server: $schema=../schemas/policy.schema.json
# Strips tool definitions, and removes prompts, replies and all other free text, whichever library recorded them.
# Model names, token counts, timings, ids, short names and other single words are exported, with secrets masked.
# Log lines, error messages, stack traces and SQL are removed too. docs/recipes.md shows how to preserve them.
tools:
  mode: enforce
  description: strip
  parameters: strip
  other_fields: strip
redact:
  - { name: genai_content, preset: genai_content, action: drop }
  - { name: free_text, preset: free_text, action: drop }
  - { name: credentials, preset: credentials, action: mask }
  - name: secrets
    detect: [api_key, credential, jwt, private_key, email, us_ssn, national_id, credit_card, iban]
    action: mask
