apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: toolsieve-gateway
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: toolsieve-gateway }
  minReplicas: 2
  maxReplicas: 10
  # A replica processes telemetry on one thread, so it requests one core. The target is a percentage of that request.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
