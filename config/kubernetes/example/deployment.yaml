apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
  labels: { toolsieve: sidecar }
spec:
  selector:
    matchLabels: { app: agent }
  template:
    metadata:
      labels: { app: agent }
    spec:
      # The default 30 seconds for the application to exit, plus 10 for the sidecar to drain its spool afterwards.
      terminationGracePeriodSeconds: 40
      containers:
        - name: agent
          image: your-agent:1.0.0
          env:
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://127.0.0.1:4318' }
            - { name: OTEL_EXPORTER_OTLP_PROTOCOL, value: http/protobuf }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
