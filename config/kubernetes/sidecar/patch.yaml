apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels: { toolsieve: sidecar }
    spec:
      initContainers:
        - name: toolsieve
          image: toolsieve:0.2.0
          # Makes this init container a native sidecar, which starts before the application and stops after it.
          restartPolicy: Always
          args: [serve, --config, /etc/toolsieve/config/toolsieve.yaml]
          env:
            - { name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://otel-collector.observability:4317' }
          ports:
            - { name: toolsieve-admin, containerPort: 19464 }
          # The application starts only after this probe succeeds. It uses /healthz, which requires open listeners
          # but no valid policy. There is no readiness or liveness probe, because the whole pod is unready while any of
          # its containers is unready or restarting.
          startupProbe:
            httpGet: { path: /healthz, port: 19464 }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          resources:
            requests: { cpu: 100m, memory: 160Mi, ephemeral-storage: 256Mi }
            limits: { memory: 384Mi }
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            runAsGroup: 1000
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: toolsieve-config, mountPath: /etc/toolsieve/config, readOnly: true }
            # Mount the whole directory. Kubernetes never updates a subPath mount when the policy changes.
            - { name: toolsieve-policy, mountPath: /etc/toolsieve/policy, readOnly: true }
            - { name: toolsieve-spool, mountPath: /var/lib/toolsieve }
      volumes:
        - name: toolsieve-config
          configMap: { name: toolsieve-sidecar }
        # The ConfigMap is optional, so that the pod can start while the policy is missing.
        - name: toolsieve-policy
          configMap: { name: toolsieve-policy, optional: true }
        # spool.max_bytes limits this volume. Do not set sizeLimit: Kubernetes enforces it by evicting the pod.
        - name: toolsieve-spool
          emptyDir: {}
