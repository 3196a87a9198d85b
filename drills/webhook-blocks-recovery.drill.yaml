# yaml-language-server: $schema=drill.schema.json
about: |
  A webhook that fails closed, and that matches its own pods, can never come back once they are gone.

variables:
  replicas: 1
  certificate: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJUVENCOWFBREFnRUNBZ0VCTUFvR0NDcUdTTTQ5QkFNQ01CNHhIREFhQmdOVkJBTVRFMnhoWW1Wc2JHVnkKTG5CdmJHbGplUzV6ZG1Nd0lCY05NakF3TVRBeE1EQXdNREF3V2hnUE1qRXlNREF4TURFd01EQXdNREJhTUI0eApIREFhQmdOVkJBTVRFMnhoWW1Wc2JHVnlMbkJ2YkdsamVTNXpkbU13V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPClBRTUJCd05DQUFSbEgvb1V5Q2Q0b3ZRZkVOc2lkOFljblpCL2ZYN0U4elFPV2pDb2NVLzJKY1JMUTFzczRBNWYKQko2WWhsYU9ZODRpZWwxREpxS1lxaHJ1NnVlZnFVaGFveUl3SURBZUJnTlZIUkVFRnpBVmdoTnNZV0psYkd4bApjaTV3YjJ4cFkza3VjM1pqTUFvR0NDcUdTTTQ5QkFNQ0EwY0FNRVFDSUhMVzdFeWJMa0N1dkdWYUZiWjRFelRzCnZkQ0xJVjQ0NHNIdTVsdk8xa2N4QWlBOWhWMzMvKzhBVVpMUDQ4cHRoN2h3QzhNTXZPZjFYZlNmMHRtTUt6Y2cKZVE9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
show: [replicas]
cluster: { nodes: 1 }
manifests: [apps/labeller.yaml, apps/web.yaml]

steps:
  - phase: A webhook for every pod in the cluster
  - apply:
      apiVersion: admissionregistration.k8s.io/v1
      kind: MutatingWebhookConfiguration
      metadata: { name: labeller }
      webhooks:
        - name: labeller.example.com
          clientConfig:
            service: { namespace: policy, name: labeller, path: /add-label }
            caBundle: ${certificate}
          rules: [{ apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE] }]
          failurePolicy: Fail
          timeoutSeconds: 2
          sideEffects: None
          admissionReviewVersions: [v1]
  - scale: { target: deploy/web, replicas: 2 }
  - wait: { ready: deploy/web, timeout: 20s }

  - phase: Its only pod is lost
  - scale: { target: policy/deploy/labeller, replicas: 0 }
  - wait: { settled: policy/deploy/labeller, timeout: 20s }
  - scale: { target: policy/deploy/labeller, replicas: 1 }
  - scale: { target: deploy/web, replicas: 3 }
  - wait: { events: { reason: FailedCreate, message: failed calling webhook }, timeout: 20s }
  - wait: 3s
  - expect:
      - pods: { of: policy/deploy/labeller, state: ready, equals: 0 }
      - pods: { of: deploy/web, state: ready, equals: 2 }
      - field:
          of: policy/deploy/labeller
          path: status.conditions[type=ReplicaFailure].message
          contains: failed calling webhook
  - say: No pod can be created anywhere, and that includes the one that would answer.

  - phase: The fix
  - say: Leave the webhook's own namespace out. It still fails closed for everything else.
  - fix: true
    patch:
      target: mutatingwebhookconfiguration/labeller
      with:
        webhooks:
          - name: labeller.example.com
            namespaceSelector:
              matchExpressions: [{ key: kubernetes.io/metadata.name, operator: NotIn, values: [policy] }]
  - wait: { ready: policy/deploy/labeller, timeout: 20s }
  - wait: { ready: deploy/web, timeout: 40s }

expect:
  - leastAvailable: { of: deploy/web, atLeast: 1 }
