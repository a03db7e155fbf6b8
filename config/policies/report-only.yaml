# yaml-language-server: $schema=../schemas/policy.schema.json
# Changes nothing. The metrics count the violations, the bytes that stripping would remove, and the values in which the
# detectors below find a match.
tools:
  mode: report
redact:
  - { name: secrets, mode: report, detect: [api_key, credential, jwt, private_key, email, credit_card], action: mask }
