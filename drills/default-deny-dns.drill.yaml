# yaml-language-server: $schema=drill.schema.json
about: |
  A default deny of egress blocks DNS too, so a pod cannot find even the Services that it may call.
  Every pod stays ready meanwhile, since no policy stops the node's probes.

variables: { replicas: 2 }
show: [replicas]
cluster:
  nodes: 1
  images:
    - match: example.com/web
      standIn: { requestNeeds: "db:5432" }
manifests: [apps/web.yaml, apps/db.yaml]

anchors:
  - &requests
    - wait: 1s
    - load: { target: svc/web, rate: 10, duration: 3s, timeout: 1s }

steps:
  - phase: With no policy
  - *requests
  - expect:
      - failedRequests: 0

  - phase: With a default deny
  - say: Deny all egress, and then allow the one call that web makes.
  - apply:
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: { name: default-deny }
        spec: { podSelector: {}, policyTypes: [Egress] }
      - apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: { name: web-to-db }
        spec:
          podSelector: { matchLabels: { app: web } }
          policyTypes: [Egress]
          egress:
            - to: [{ podSelector: { matchLabels: { app: db } } }]
              ports: [{ port: 5432 }]
  - *requests
  - expect:
      - leastAvailable: { of: deploy/web, atLeast: 2 }
      - errorRate: { atLeast: 90% }
  - say: The call is allowed, but the look-up of "db" before it is not. `kubedrill why deploy/web` names the policies.

  - phase: The fix
  - fix: true
    apply:
      apiVersion: networking.k8s.io/v1
      kind: NetworkPolicy
      metadata: { name: allow-dns }
      spec:
        podSelector: {}
        policyTypes: [Egress]
        egress:
          - to:
              - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: kube-system } }
                podSelector: { matchLabels: { k8s-app: kube-dns } }
            ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
  - say: Look-ups that were under way must time out first.
  - wait: 10s

  - phase: With DNS allowed
  - *requests
  - expect:
      - failedRequests: 0
