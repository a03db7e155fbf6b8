# Adds the sidecar to each workload that has the label `toolsieve: sidecar`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  # toolsieve reads its config only at start. Kustomize appends a hash of the contents to this name, so a change to
  # toolsieve.yaml starts a rollout. If the config is invalid, the new pods do not start and the rollout stalls.
  - name: toolsieve-sidecar
    files: [toolsieve.yaml]
patches:
  - path: patch.yaml
    target:
      kind: Deployment|StatefulSet|DaemonSet|Job
      labelSelector: toolsieve=sidecar
