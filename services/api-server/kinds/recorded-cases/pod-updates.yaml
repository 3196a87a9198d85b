- name: a new image, toleration and deadline
  object: &pod
    kind: Pod
    spec:
      nodeSelector: { place: nowhere }
      automountServiceAccountToken: false
      containers:
        [{ name: app, image: "app:1", resources: { requests: { cpu: 100m }, limits: { cpu: 200m } } }]
  patch:
    - { op: replace, path: /spec/containers/0/image, value: "app:2" }
    - { op: add, path: /spec/tolerations/-, value: { key: k, operator: Exists } }
    - { op: add, path: /spec/activeDeadlineSeconds, value: 60 }

- name: new resources without the subresource
  object: *pod
  patch: &moreCpu [{ op: replace, path: /spec/containers/0/resources/requests/cpu, value: 150m }]
  errors:
    - "spec: Forbidden: pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)…"

- name: another container
  object: *pod
  patch: [{ op: add, path: /spec/containers/-, value: { name: b, image: b } }]
  errors:
    - "spec.containers: Forbidden: pod updates may not add or remove containers"

- name: a new scheduling gate
  object: *pod
  patch: [{ op: add, path: /spec/schedulingGates, value: [{ name: wait }] }]
  errors:
    - "spec.schedulingGates[0].name: Forbidden: only deletion is allowed, but found new scheduling gate 'wait'"

- name: a resize
  object: *pod
  subresource: resize
  patch: *moreCpu

- name: a resize that drops every resource
  object: *pod
  subresource: resize
  patch: [{ op: replace, path: /spec/containers/0/resources, value: {} }]
  errors:
    - 'spec: Invalid value: "Burstable": Pod QOS Class may not change as a result of resizing'
    - "spec.containers[0].resources.requests: Forbidden: resource requests cannot be removed"
    - "spec.containers[0].resources.limits: Forbidden: resource limits cannot be removed"

- name: a resize of the disk
  object: *pod
  subresource: resize
  patch: [{ op: add, path: /spec/containers/0/resources/requests/ephemeral-storage, value: 1Gi }]
  errors:
    - "spec: Forbidden: only cpu and memory resources are mutable"

- name: a resize that renames
  object: *pod
  subresource: resize
  patch: [{ op: replace, path: /spec/containers/0/name, value: other }]
  errors:
    - "spec.containers[0].name: Forbidden: containers may not be renamed or reordered on resize"

- name: a status with another QoS class
  object: *pod
  subresource: status
  patch: [{ op: replace, path: /status/qosClass, value: Guaranteed }]
  errors:
    - 'status.qosClass: Invalid value: "Guaranteed": field is immutable'
