# yaml-language-server: $schema=drill.schema.json
about: |
  A rollout gives 502s through an Ingress if old pods stop before the controller has dropped them.
  The controller goes straight to pods and hears of changes later than a Service does, so a hook that suits the Service is too short.

variables: { replicas: 2 }
show: [replicas]
cluster:
  nodes: 1
  ingress: { endpointDelay: 3s }
  images:
    - match: example.com/web
      standIn: { latency: 400ms }
manifests: [apps/web.yaml, apps/ingress.yaml]

anchors:
  - &rollout-under-load
    - load: { name: ingress, target: ingress/web, rate: 50, timeout: 2s }
    - load: { name: service, target: svc/web, rate: 20, timeout: 2s }
    - restart: deploy/web
    - wait: { settled: deploy/web }
    - wait: 3s
    - stopLoad: all

steps:
  - phase: With a preStop sleep of 2s
  - say: Two pods behind a Service and an Ingress, whose controller takes 3s to follow their endpoints.
  - *rollout-under-load
  - expect:
      - leastAvailable: 2
      - failedRequests: { load: service, atMost: 0 }
      - failedRequests: { load: ingress, cause: refused, atLeast: 1 }
  - say: The Service lost no request. The controller still sent some to pods that had stopped listening, and answered those with 502. Once the pods were gone, they timed out.

  - phase: The fix
  - say: The sleep must outlast the slowest of the things that route to the pod.
  - fix: true
    patch:
      target: deploy/web
      with:
        spec:
          template:
            spec:
              containers:
                - name: web
                  lifecycle: { preStop: { sleep: { seconds: 5 } } }
  - wait: { settled: deploy/web }
  - wait: 3s

  - phase: With a sleep of 5s
  - *rollout-under-load
  - expect:
      - leastAvailable: 2
      - failedRequests: 0
