# Each runbook_url is relative to the root of the toolsieve package. docs/troubleshooting.md shows how to make it absolute.
groups:
  - name: toolsieve
    rules:
      # increase() misses a counter's first value, so this rule reads the time of the last violation.
      - alert: ToolsieveViolations
        expr: |
          time() - max by (namespace, service_name, library, rule) (
            max_over_time(toolsieve_last_violation_timestamp_seconds[15m])
          ) < 15 * 60
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} sends tool definitions that violate {{ $labels.rule }}, through {{ $labels.library }}'
          description: The status page shows the tool, the trace and the fix. To accept a known violation, list it under ignore in the policy.
          runbook_url: docs/troubleshooting.md#toolsieveviolations

      # The second operand detects a change that occurred before the counter's first scrape.
      - alert: ToolsieveToolChanged
        expr: |
          max by (namespace, service_name) (
               increase(toolsieve_tool_changes_total[15m]) > 0
            or (toolsieve_tool_changes_total > 0 unless last_over_time(toolsieve_tool_changes_total[1h] offset 15m))
          )
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service_name }} sent a known tool with a new definition'
          description: If no release explains the change, the server that provides the tool has changed it. The catalog record names the tool in toolsieve.tools.changed.
          runbook_url: docs/troubleshooting.md#toolsievetoolchanged

      - alert: ToolsieveNoPolicy
        expr: toolsieve_ready == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has no active policy and refuses all telemetry'
          description: Create or fix the policy. The status page and the log show why it did not load.
          runbook_url: docs/troubleshooting.md#toolsievenopolicy

      - alert: ToolsievePolicyFailed
        expr: toolsieve_policy_last_reload_successful == 0 and toolsieve_ready == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot reload its policy'
          description: The last known good policy remains active. After a restart there is no active policy, unless the source is a URL and a copy was saved in the spool directory.
          runbook_url: docs/troubleshooting.md#toolsievepolicyfailed

      - alert: ToolsievePolicyStale
        expr: time() - toolsieve_policy_last_fetch_timestamp_seconds > 15 * 60
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has not read its policy for 15 minutes'
          description: The policy file or URL cannot be read, so changes to the policy are not applied.
          runbook_url: docs/troubleshooting.md#toolsievepolicystale

      - alert: ToolsieveMixedPolicies
        expr: count by (namespace) (count by (namespace, hash) (toolsieve_policy_info)) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} different policies are active in one namespace'
          description: Compare the hash label of toolsieve_policy_info with the hash that toolsieve validate prints, to find the instances with another policy.
          runbook_url: docs/troubleshooting.md#toolsievemixedpolicies

      - alert: ToolsieveDownstreamDown
        expr: toolsieve_downstream_up == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot export {{ $labels.signal }} to exporter {{ $labels.exporter }}'
          description: The downstream has been failing for 5 minutes. If there is a spool, batches are stored until it is full. The status page shows the cause.
          runbook_url: docs/troubleshooting.md#toolsievedownstreamdown

      # Excludes the queues that ToolsieveDownstreamDown and ToolsieveStrandedBatches report. An intermittent outage
      # never fires ToolsieveDownstreamDown, so only an uninterrupted one is excluded.
      - alert: ToolsieveDeliveryDelayed
        expr: |
          toolsieve_spool_oldest_age_seconds > 5 * 60
            and toolsieve_spool_capacity_bytes > 0
            unless max_over_time(toolsieve_downstream_up[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The oldest batch of {{ $labels.signal }} for exporter {{ $labels.exporter }} on {{ $labels.instance }} has waited {{ $value | humanizeDuration }}'
          description: The spool is not draining, although there is no continuous outage. The downstream is too slow, fails for some batches or tenants, or the batches are waiting for the credentials of a client.
          runbook_url: docs/troubleshooting.md#toolsievedeliverydelayed

      - alert: ToolsieveSpoolFilling
        expr: toolsieve_spool_bytes / (toolsieve_spool_capacity_bytes > 0) > 0.5
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'The {{ $labels.signal }} spool of {{ $labels.instance }} for exporter {{ $labels.exporter }} is {{ $value | humanizePercentage }} full'
          description: When it is full, toolsieve refuses the requests that it cannot export. Do not delete the pod, because that deletes its spool.
          runbook_url: docs/troubleshooting.md#toolsievespoolfilling

      - alert: ToolsieveStrandedBatches
        expr: toolsieve_spool_batches > 0 unless toolsieve_spool_capacity_bytes > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has stored {{ $labels.signal }} for exporter {{ $labels.exporter }}, which has no remote endpoint for them'
          description: These orphaned batches are not exported, and they use spool space. Configure that exporter again, or move or delete its files.
          runbook_url: docs/troubleshooting.md#toolsievestrandedbatches

      - alert: ToolsieveRefusingRequests
        expr: sum without (reason) (rate(toolsieve_refused_requests_total{reason=~"unavailable|overloaded|timeout"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} keeps asking clients to retry {{ $labels.signal }}'
          description: An SDK discards a batch after a few attempts. The reason label of toolsieve_refused_requests_total shows the cause.
          runbook_url: docs/troubleshooting.md#toolsieverefusingrequests

      - alert: ToolsieveDataDropped
        expr: |
          sum without (reason) (
               increase(toolsieve_rejected_total[15m]) > 0
            or increase(toolsieve_lost_total[15m]) > 0
            or increase(toolsieve_spool_set_aside_total[15m]) > 0
            or increase(toolsieve_spool_deleted_total[15m]) > 0
            or increase(toolsieve_refused_requests_total{reason=~"invalid|too_large|internal"}[15m]) > 0
          )
        labels: { severity: warning }
        annotations:
          summary: 'Some {{ $labels.signal }} sent to {{ $labels.instance }} were not delivered to {{ with $labels.exporter }}exporter {{ . }}{{ else }}any exporter{{ end }}'
          description: They were malformed or too large, were rejected by the downstream, were quarantined or deleted in the spool, or were lost by an exporter that is not required. The log has the cause.
          runbook_url: docs/troubleshooting.md#toolsievedatadropped

      - alert: ToolsieveDown
        expr: up{job="toolsieve"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: 'Prometheus cannot scrape {{ $labels.instance }}'
          description: toolsieve is not running, or its admin port is unreachable. While a sidecar is not running, its pod is not ready.
          runbook_url: docs/troubleshooting.md#toolsievedown

      - alert: ToolsieveStaleSecrets
        expr: toolsieve_stale_secrets > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} cannot load a rotated certificate, token or key'
          description: The previous one remains active until it expires or the process restarts. The log names the file.
          runbook_url: docs/troubleshooting.md#toolsievestalesecrets
