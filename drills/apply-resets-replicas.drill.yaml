# yaml-language-server: $schema=drill.schema.json
about: |
  A manifest that states `replicas` undoes its HPA's work at every apply.

anchors:
  - &web
    apiVersion: apps/v1
    kind: Deployment
    metadata: { name: web }
    spec: &spec
      selector: { matchLabels: { app: web } }
      template:
        metadata: { labels: { app: web } }
        spec: { containers: [{ name: web, image: example.com/web }] }
  - &web-with-replicas { <<: *web, spec: { <<: *spec, replicas: 1 } }
  - &scaled-up { wait: { pods: { state: ready, equals: 4 }, fastForward: true } }

cluster: { nodes: 1 }
manifests: [*web-with-replicas, apps/queue-autoscaler.yaml]

steps:
  - phase: Set-up
  - metric: { name: queue_length, value: 40 }
  - *scaled-up

  - phase: Applying a manifest with replicas
  - apply: *web-with-replicas
  - wait: 2s
  - expect:
      - leastAvailable: { equals: 1 }
  - *scaled-up

  - phase: Applying one without
  - say: Leave replicas to the HPA. A client-side apply resets them one last time as the line is removed.
  - { fix: true, apply: *web }
  - { withoutFix: true, apply: *web-with-replicas }
  - wait: 2s
  - expect:
      - leastAvailable: 4
