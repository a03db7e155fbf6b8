# yaml-language-server: $schema=../../schemas/config.schema.json
receiver:
  grpc: { endpoint: '127.0.0.1:4317' }
  http: { endpoint: '127.0.0.1:4318' }
# The default port, 9464, is avoided because the application's own OpenTelemetry Prometheus exporter may use it.
admin: { endpoint: ':19464' }
policy:
  source: /etc/toolsieve/policy/policy.yaml
  # If the policy is invalid or missing, refuse telemetry instead of exiting, so that the application can start.
  wait_for_file: true
spool:
  directory: /var/lib/toolsieve/spool
  max_bytes: 256MiB
# These limits keep the process below the memory limit in patch.yaml. If you raise one, raise that limit too.
# See "Memory" in docs/deployment.md.
limits:
  max_request_bytes: 32MiB
  max_in_flight_bytes: 32MiB
  cache_bytes: 8MiB
shutdown_timeout: 8s
