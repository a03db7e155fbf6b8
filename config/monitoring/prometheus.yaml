# A config for a Prometheus that runs in the cluster and has permission to list and watch pods.
# With the Prometheus Operator, use pod-monitor.yaml instead.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: toolsieve
    scrape_interval: 30s
    kubernetes_sd_configs:
      - role: pod
        selectors: [{ role: pod, label: toolsieve }]
    relabel_configs:
      # Targets are selected by port name, so that the pod's prometheus.io annotations remain free for the application.
      - { action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: toolsieve-admin }
      - { action: drop, source_labels: [__meta_kubernetes_pod_phase], regex: Succeeded|Failed }
      - { target_label: namespace, source_labels: [__meta_kubernetes_namespace] }
      - { target_label: instance, source_labels: [__meta_kubernetes_pod_name] }
