# Deploys the application in ../example and a gateway, and makes the application's sidecar export to that gateway.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../example, ../gateway]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: agent }
      spec:
        template:
          spec:
            initContainers:
              - name: toolsieve
                env: [{ name: OTEL_EXPORTER_OTLP_ENDPOINT, value: 'http://toolsieve-gateway:4317' }]
