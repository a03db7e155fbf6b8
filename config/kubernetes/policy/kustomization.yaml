# Creates the policy ConfigMap. Apply it once in each namespace; all sidecars and gateways in the namespace share it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: toolsieve-policy
    files: [policy.yaml]
    # Without a hash suffix the name is constant, so running pods load a changed policy without a restart.
    options: { disableNameSuffixHash: true }
