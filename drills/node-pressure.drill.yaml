# yaml-language-server: $schema=drill.schema.json
about: |
  When a node runs short of memory, it evicts the pod that is furthest above its request.
  With no request that is your web app, even if a batch job caused the shortage.

variables: { replicas: 1 }
show: [replicas]
cluster:
  nodes:
    - { memory: 640Mi, evictionHard: { memory.available: 180Mi }, evictionPressureTransitionPeriod: 10s }
  images:
    - { match: example.com/web, standIn: { memory: 160Mi } }
    - { match: example.com/batch, standIn: { memory: 320Mi } }
manifests: apps/web.yaml

anchors:
  - &batch-job
    - apply:
        apiVersion: v1
        kind: Pod
        metadata: { name: batch }
        spec:
          containers: [{ name: batch, image: example.com/batch, resources: { requests: { memory: 250Mi } } }]
    - wait: { events: Evicted, fastForward: true, timeout: 3m }
    # An evicted pod that exits with 0 on SIGTERM ends as Succeeded.
    - wait: { pods: { state: succeeded, atLeast: 1 } }

steps:
  - phase: With no memory request
  - *batch-job
  - expect:
      - events: { of: deploy/web, reason: Evicted }
      - leastAvailable: { equals: 0 }

  - phase: The fix
  - delete: pod/batch
  - wait: { gone: pod/batch }
  - say: Request what the app uses.
  - fix: true
    patch:
      target: deploy/web
      with:
        spec:
          template:
            spec:
              containers:
                - name: web
                  resources: { requests: { memory: 200Mi } }
  - wait: { settled: deploy/web, fastForward: true }

  - phase: With a request
  - *batch-job
  - expect:
      - events: { of: pod/batch, reason: Evicted }
      - leastAvailable: 1
