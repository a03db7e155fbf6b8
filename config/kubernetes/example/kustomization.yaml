# Deploys an example application with the sidecar, and the policy that the sidecar reads.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, ../policy]
components: [../sidecar]
