apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: toolsieve-gateway
spec:
  maxUnavailable: 1
  # A replica without a valid policy is unready. AlwaysAllow prevents such a replica from blocking a node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { toolsieve: gateway }
