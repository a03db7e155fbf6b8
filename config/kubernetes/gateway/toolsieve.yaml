# yaml-language-server: $schema=../../schemas/config.schema.json
receiver:
  grpc: { endpoint: '[${env:POD_IP}]:4317' }
  http: { endpoint: '[${env:POD_IP}]:4318' }
  # Closes each connection after this time. The client then resolves the Service again, and finds any new replicas.
  max_connection_age: 1m
admin: { endpoint: ':9464' }
policy:
  source: /etc/toolsieve/policy/policy.yaml
  wait_for_file: true
  # With one key, all replicas hash a metric's labels alike. See "The gateway" in docs/deployment.md.
  hash_key_file: /etc/toolsieve/hash-key/key
  hash_key_optional: true
# Kubernetes can remove a replica together with its disk. The spool is therefore disabled, and a batch is acknowledged
# only after the downstream has accepted it.
spool: { directory: 'off' }
# These limits keep the process below the memory limit in deployment.yaml. If you raise one, raise that limit too.
# See "Memory" in docs/deployment.md.
limits:
  max_request_bytes: 64MiB
  max_in_flight_bytes: 96MiB
  cache_bytes: 32MiB
shutdown_timeout: 15s
