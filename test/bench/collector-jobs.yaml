# The Collector's processors for each job. Each does only what its workload needs, and validates nothing.
text:
  transform:
    trace_statements:
      - >-
        set(span.attributes["gen_ai.tool.definitions"],
        String(MapEach(ParseJSON(span.attributes["gen_ai.tool.definitions"]),
        (_, tool) => {"type": tool["type"], "name": tool["name"]})))
        where span.attributes["gen_ai.tool.definitions"] != nil
structured:
  transform:
    log_statements:
      - >-
        set(log.attributes["gen_ai.tool.definitions"], MapEach(log.attributes["gen_ai.tool.definitions"],
        (_, tool) => {"type": tool["type"], "name": tool["name"]}))
copies:
  transform:
    trace_statements:
      - set(span.cache["a"], ParseJSON(span.attributes["input.value"]))
      - &names-a >-
        set(span.cache["a"]["tools"], MapEach(span.cache["a"]["tools"],
        (_, tool) => {"type": tool["type"], "name": tool["name"]}))
      - set(span.attributes["input.value"], String(span.cache["a"]))
      - set(span.cache["a"], ParseJSON(span.attributes["llm.invocation_parameters"]))
      - *names-a
      - set(span.attributes["llm.invocation_parameters"], String(span.cache["a"]))
      - set(span.cache["a"], ParseJSON(span.attributes["output.value"]))
      - *names-a
      - set(span.attributes["output.value"], String(span.cache["a"]))
      - >-
        merge_maps(span.attributes, MapEach(Filter(span.attributes, (key, _) => HasPrefix(key, "llm.tools.")),
        (_, text) => String(Filter(ParseJSON(text), (key, _) => key == "type" or key == "name"))), "update")
# The sidecar's detectors in RE2 syntax, which has no look-around. The one for API keys is added from the source.
redact:
  redaction:
    allow_all_keys: true
    summary: silent
    blocked_values:
      - 'eyJ[\w-]{8,}\.[\w-]{3,}(?:\.[\w-]*)?'
      - '-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----[\w+/=\s:,.\\-]*?-----END [A-Z0-9 ]+-----'
      - '[\w.%+-]+@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}'
      - '\b[2-6]\d{3}(?:\d{9,15}|[ -]\d{4}[ -]\d{4}[ -]\d{4})\b'
none: {}
delete-text:
  transform:
    trace_statements:
      - delete_key(span.attributes, "gen_ai.tool.definitions")
delete-structured:
  transform:
    log_statements:
      - delete_key(log.attributes, "gen_ai.tool.definitions")
