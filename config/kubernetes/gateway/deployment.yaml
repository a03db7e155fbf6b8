apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolsieve-gateway
spec:
  # `replicas` is omitted because the autoscaler in autoscaler.yaml sets it.
  selector:
    matchLabels: { toolsieve: gateway }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { toolsieve: gateway }
    spec:
      automountServiceAccountToken: false
      # Must exceed the preStop sleep (10 s) plus shutdown_timeout in toolsieve.yaml (15 s).
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { toolsieve: gateway }
      containers:
        - name: toolsieve
          image: toolsieve:0.2.0
          args: [serve, --config, /etc/toolsieve/config/toolsieve.yaml]
          env:
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://otel-collector.observability:4317' }
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          ports:
            - { name: otlp-grpc, containerPort: 4317 }
            - { name: otlp-http, containerPort: 4318 }
            - { name: toolsieve-admin, containerPort: 9464 }
          # Both probes have long timeouts, because removing or restarting a busy replica would overload the others.
          readinessProbe:
            httpGet: { path: /readyz, port: 9464 }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 9464 }
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            # Delays SIGTERM, so that the replica accepts requests until its address has been removed from DNS.
            preStop:
              sleep: { seconds: 10 }
          resources:
            requests: { cpu: '1', memory: 256Mi }
            limits: { memory: 640Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: toolsieve-config, mountPath: /etc/toolsieve/config, readOnly: true }
            - { name: toolsieve-policy, mountPath: /etc/toolsieve/policy, readOnly: true }
            - { name: toolsieve-hash-key, mountPath: /etc/toolsieve/hash-key, readOnly: true }
      volumes:
        - name: toolsieve-config
          configMap: { name: toolsieve-gateway }
        - name: toolsieve-policy
          configMap: { name: toolsieve-policy, optional: true }
        # The Secret is optional, so that a gateway whose policy hashes nothing does not need it.
        - name: toolsieve-hash-key
          secret: { secretName: toolsieve-hash-key, optional: true }
