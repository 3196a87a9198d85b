# yaml-language-server: $schema=drill.schema.json
about: |
  Keep-alive clients leave new replicas idle.
  A Service balances connections, not requests. A client whose pool filled before a scale-up opens no new connection.

variables: { replicas: 1 }
show: [replicas]
cluster:
  nodes: 1
  images: [{ match: example.com/web, standIn: { latency: 500ms } }]
manifests: apps/web.yaml

anchors:
  # A rush fills the client's pool with connections to the only pod. Two more pods are added after it.
  - &scale-up-after-a-rush
    - load:
        target: svc/web
        keepAlive: true
        background: true
        shape: spike
        rate: 40
        peak: 250
        at: 500ms
        hold: 1s
        duration: 10m
    - wait: 2s
    - scale: { target: deploy/web, replicas: 3 }
    - wait: { settled: deploy/web }
    - wait: 5s
    - stopLoad: all

steps:
  - phase: With connections that last for ever
  - *scale-up-after-a-rush
  - expect:
      - idlePods: { equals: 2 }

  - phase: The fix
  - say: Have the server end each connection after a while, as gRPC's MaxConnectionAge and nginx's keepalive_time do.
  - scale: { target: deploy/web, replicas: 1 }
  - fix: true
    patch:
      target: deploy/web
      with:
        spec:
          template:
            spec:
              containers: [{ name: web, env: [{ name: KUBEDRILL_MAX_CONNECTION_AGE, value: 2s }] }]
  - wait: { settled: deploy/web }

  - phase: With connections that are renewed
  - *scale-up-after-a-rush
  - expect:
      - idlePods: 0
      - failedRequests: 0
