# yaml-language-server: $schema=drill.schema.json
about: |
  A rollout drops requests unless old pods keep serving for a moment.
  A pod gets SIGTERM as soon as it is deleted, but routes to it last up to a second longer.

manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: web }
    spec:
      replicas: 3
      selector: { matchLabels: { app: web } }
      template:
        metadata: { labels: { app: web } }
        spec:
          containers:
            - name: web
              image: kubedrill/app
              ports: [{ containerPort: 8080 }]
              readinessProbe: { httpGet: { path: /ready, port: 8080 }, periodSeconds: 1 }
  - apiVersion: v1
    kind: Service
    metadata: { name: web }
    spec:
      selector: { app: web }
      ports: [{ port: 80, targetPort: 8080 }]

anchors:
  - &rollout-under-load
    - load: { target: svc/web, rate: 50, timeout: 2s }
    - restart: deploy/web
    - wait: { ready: deploy/web }
    - wait: { pods: { state: terminating, equals: 0 } }
    - stopLoad: all

steps:
  - phase: With no preStop hook
  - *rollout-under-load
  - expect:
      - leastAvailable: 3
      - failedRequests: { atLeast: 1 }
  - say: Three pods were available throughout, and still requests failed. They went to pods that had just stopped.

  - phase: The fix
  - say: A preStop sleep holds SIGTERM back until the routes have caught up.
  - fix: true
    patch:
      target: deploy/web
      with:
        spec:
          {
            template:
              { spec: { containers: [{ name: web, lifecycle: { preStop: { sleep: { seconds: 3 } } } }] } },
          }
  - wait: { ready: deploy/web }
  - wait: 1500ms

  - phase: With the hook
  - *rollout-under-load
  - expect:
      - leastAvailable: 3
      - failedRequests: 0
