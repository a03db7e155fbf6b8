# yaml-language-server: $schema=schemas/config.schema.json
# A config for trying toolsieve without a downstream. It prints each processed batch to stdout as one line of OTLP/JSON.
# The output includes prompts, unless the policy removes them.
receiver:
  grpc: { endpoint: 127.0.0.1:4317 }
  http: { endpoint: 127.0.0.1:4318 }
exporter:
  endpoint: stdout
admin:
  endpoint: 127.0.0.1:9464
