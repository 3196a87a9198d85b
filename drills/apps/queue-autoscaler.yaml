# One pod for every 10 waiting jobs.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: web }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 1
  maxReplicas: 6
  metrics:
    - type: External
      external:
        metric: { name: queue_length }
        target: { type: AverageValue, averageValue: "10" }
