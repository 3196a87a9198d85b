# yaml-language-server: $schema=drill.schema.json
about: |
  A StatefulSet's pod on a partitioned node is never replaced, since it may still be running.

cluster: { nodes: 1 }
manifests: apps/db.yaml

steps:
  - phase: Set-up
  - addNode: 2

  - phase: Cut off, and still running
  - partition: node/node-1
  - wait: { pods: { state: terminating, equals: 1 }, fastForward: true }
  - fastForward: 5m
  - expect:
      - pods: { equals: 1 }
      - pods: { state: terminating, equals: 1 }
  - say: The pod was evicted long ago, but only its node can say that it has stopped. Two db-0 could corrupt the data.

  - phase: The fix
  - say: Make sure that the node is off, and then tell Kubernetes so.
  - fix: true
    kill: node/node-1
  - fix: true
    patch:
      target: node/node-1
      with:
        - op: add
          path: /spec/taints/-
          value: { key: node.kubernetes.io/out-of-service, value: nodeshutdown, effect: NoExecute }
  - wait: { ready: sts/db, fastForward: true, timeout: 3m }
