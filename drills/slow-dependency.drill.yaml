# yaml-language-server: $schema=drill.schema.json
about: |
  A database that is only slow takes the whole app down, as every worker waits for it.
  Requests that need no database fail too, and so do the readiness probes.

variables: { replicas: 2 }
show: [replicas]
cluster:
  nodes: 1
  images:
    # Each pod has four workers. `/ready` needs a worker and no database, and every other path needs both.
    - match: example.com/web:*
      standIn: { concurrency: 4, requestNeeds: "db:5432", dependencyTimeout: 30s }
manifests: [apps/web.yaml, apps/db.yaml]

anchors:
  - &slow-database
    - load: { name: orders, target: svc/web/orders, rate: 8, timeout: 2s }
    - load: { name: others, target: svc/web/ready, rate: 10, timeout: 2s }
    - delay: { target: svc/db, by: 5s, from: deploy/web }
    - wait: 12s
    - stopLoad: all
    - heal: svc/db

steps:
  - phase: With a time-out of 30s on the database
  - *slow-database
  - expect:
      - failedRequests: { load: others, atLeast: 20 }
      - leastAvailable: { of: deploy/web, atMost: 1 }

  - phase: The fix
  - say: A worker that waits serves nobody. Give up on the database well before your own clients give up on you.
  - fix: true
    patch:
      target: deploy/web
      with:
        spec:
          template:
            spec:
              containers:
                - name: web
                  env: [{ name: KUBEDRILL_DEPENDENCY_TIMEOUT, value: 200ms }]
  - wait: { settled: deploy/web }

  - phase: With a time-out of 200ms
  - *slow-database
  - expect:
      - failedRequests: { load: others, equals: 0 }
      - failedRequests: { load: orders, cause: timeout, equals: 0 }
      - leastAvailable: { of: deploy/web, atLeast: 2 }
