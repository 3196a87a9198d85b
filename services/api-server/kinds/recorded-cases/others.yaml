- name: a bad ConfigMap
  object: { kind: ConfigMap, data: { "a b": x, twin: x }, binaryData: { twin: eA== } }
  errors:
    - 'data[a b]: Invalid value: "a b": a valid config key must consist of alphanumeric characters, ''-'', ''_'' or ''.'' (e.g. ''key.name'',  or ''KEY_NAME'',  or ''key-name'', regex used for validation is ''[-._a-zA-Z0-9]+'')'
    - 'data[twin]: Invalid value: "twin": duplicate of key present in binaryData'

- name: a change to an immutable ConfigMap
  object: { kind: ConfigMap, immutable: true, data: { k: v } }
  patch: [{ op: replace, path: /data/k, value: w }]
  errors:
    - "data: Forbidden: field is immutable when `immutable` is set"

- name: half a TLS Secret
  object: { kind: Secret, type: kubernetes.io/tls, stringData: { tls.crt: x } }
  errors:
    - "data[tls.key]: Required value"

- name: a bad autoscaler
  object:
    kind: HorizontalPodAutoscaler
    spec:
      minReplicas: 3
      maxReplicas: 2
      scaleTargetRef: { apiVersion: apps/v1, kind: Deployment }
      metrics:
        - { type: Resource, resource: { name: cpu, target: { type: Utilization } } }
        - { type: Pods, resource: { name: cpu, target: { type: Share, averageUtilization: 0 } } }
        - { type: External, external: { metric: { name: queue }, target: { type: Value } } }
      behavior:
        {
          scaleDown:
            { stabilizationWindowSeconds: 4000, policies: [{ type: Nodes, value: 0, periodSeconds: 2000 }] },
        }
  errors:
    - "spec.maxReplicas: Invalid value: 2: must be greater than or equal to `minReplicas`"
    - "spec.scaleTargetRef.name: Required value"
    - "spec.metrics[0].resource.target.averageUtilization: Required value: must set either a target raw value or a target utilization"
    - 'spec.metrics[1].resource.target.type: Invalid value: "Share": must be either Utilization, Value, or AverageValue'
    - "spec.metrics[1].resource.target.averageUtilization: Invalid value: 0: must be greater than 0"
    - "spec.metrics[1].pods: Required value: must populate information for the given metric source"
    - "spec.metrics[2].external.target.averageValue: Required value: must set either a target value for metric or a per-pod target"
    - "spec.behavior.scaleDown.stabilizationWindowSeconds: Invalid value: 4000: must be less than or equal to 3600"
    - 'spec.behavior.scaleDown.policies[0].type: Unsupported value: "Nodes": supported values: "Percent", "Pods"'
    - "spec.behavior.scaleDown.policies[0].value: Invalid value: 0: must be greater than zero"
    - "spec.behavior.scaleDown.policies[0].periodSeconds: Invalid value: 2000: must be less than or equal to 1800"

- name: an autoscaler whose target has no group
  object:
    {
      kind: HorizontalPodAutoscaler,
      spec: { maxReplicas: 2, scaleTargetRef: { kind: Deployment, name: web } },
    }
  errors:
    - 'spec.scaleTargetRef.apiVersion: Invalid value: "": apiVersion must specify API group'

- name: a bad disruption budget
  object:
    {
      kind: PodDisruptionBudget,
      spec: { minAvailable: 150%, maxUnavailable: -1, unhealthyPodEvictionPolicy: Never },
    }
  errors:
    - "spec: Invalid value: …"
    - 'spec.minAvailable: Invalid value: "150%": must not be greater than 100%'
    - "spec.maxUnavailable: Invalid value: -1: must be greater than or equal to 0"
    - 'spec.unhealthyPodEvictionPolicy: Unsupported value: "Never": supported values: "AlwaysAllow", "IfHealthyBudget"'

- name: a priority that is too high
  object: { kind: PriorityClass, value: 1000000001 }
  errors:
    - "value: Forbidden: maximum allowed value of a user defined priority is 1000000000"

- name: a made-up system priority
  object: { kind: PriorityClass, metadata: { name: system-mine }, value: 1 }
  errors:
    - "metadata.name: Forbidden: priority class names with 'system-' prefix are reserved for system use only. error: system-mine is not a known system priority class"

- name: a LimitRange out of order
  object:
    kind: LimitRange
    spec:
      limits:
        - { type: Container, min: { cpu: "2" }, max: { cpu: "1" }, maxLimitRequestRatio: { memory: 500m } }
        - { type: Pod, default: { cpu: "1" } }
  errors:
    - 'spec.limits[0].min[cpu]: Invalid value: "2": min value 2 is greater than max value 1'
    - 'spec.limits[0].defaultRequest[cpu]: Invalid value: "1": min value 2 is greater than default request value 1'
    - 'spec.limits[0].default[cpu]: Invalid value: "2": min value 2 is greater than default value 1'
    - 'spec.limits[0].maxLimitRequestRatio[memory]: Invalid value: "500m": ratio 500m is less than 1'
    - "spec.limits[1].default: Forbidden: may not be specified when `type` is 'Pod'"

- name: a bad quota
  object: { kind: ResourceQuota, spec: { hard: { pods: 1500m, gpus: "1" } } }
  errors:
    - 'spec.hard[pods]: Invalid value: "1500m": must be an integer'
    - 'spec.hard[gpus]: Invalid value: "gpus": must be a standard resource type or fully qualified'
    - 'spec.hard[gpus]: Invalid value: "gpus": must be a standard resource for quota'

- name: a bad claim
  object:
    {
      kind: PersistentVolumeClaim,
      spec: { accessModes: [ReadWriteOncePod, Write], resources: { requests: { storage: "0" } } },
    }
  errors:
    - 'spec.accessModes: Unsupported value: "Write": supported values: "ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"'
    - 'spec.resources[storage]: Invalid value: "0": must be greater than zero'

- name: a pending claim that grows
  object:
    {
      kind: PersistentVolumeClaim,
      spec:
        { accessModes: [ReadWriteOnce], storageClassName: none, resources: { requests: { storage: 1Gi } } },
    }
  patch: [{ op: replace, path: /spec/resources/requests/storage, value: 2Gi }]
  errors:
    - "spec: Forbidden: spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims…"

- name: an empty volume
  object: { kind: PersistentVolume, spec: {} }
  errors:
    - "spec.accessModes: Required value"
    - "spec.capacity: Required value"
    - 'spec.capacity: Unsupported value: null: supported values: "storage"'
    - "spec: Required value: must specify a volume type"

- name: a bad StorageClass
  object: { kind: StorageClass, reclaimPolicy: Recycle }
  errors:
    - "provisioner: Required value"
    - 'reclaimPolicy: Unsupported value: "Recycle": supported values: "Delete", "Retain"'

- name: a node with bad taints
  object: { kind: Node, spec: { taints: [{ key: k }, { key: k, effect: Later }] } }
  errors:
    - "metadata.taints[0].effect: Required value"
    - 'metadata.taints[1].effect: Unsupported value: "Later": supported values: "NoSchedule", "PreferNoSchedule", "NoExecute"'

- name: a namespace with a dotted name
  object: { kind: Namespace, metadata: { name: a.b } }
  errors:
    - 'metadata.name: Invalid value: "a.b": must not contain dots'

- name: an Ingress with a bad path
  object:
    {
      kind: Ingress,
      spec:
        {
          rules:
            [
              {
                http:
                  {
                    paths:
                      [{ path: x, pathType: Prefix, backend: { service: { name: web } } }, { backend: {} }],
                  },
              },
            ],
        },
    }
  errors:
    - 'spec.rules[0].http.paths[0].path: Invalid value: "x": must be an absolute path'
    - "spec.rules[0].http.paths[0].backend: Required value: port name or number is required"
    - "spec.rules[0].http.paths[1].pathType: Required value: pathType must be specified"

- name: a binding to nothing
  object: { kind: RoleBinding, roleRef: { kind: Rule }, subjects: [{ kind: Robot }] }
  errors:
    - 'roleRef.kind: Unsupported value: "Rule": supported values: "Role", "ClusterRole"'
    - "roleRef.name: Required value"
    - "subjects[0].name: Required value"
    - 'subjects[0].kind: Unsupported value: "Robot": supported values: "ServiceAccount", "User", "Group"'

- name: an event in the wrong namespace
  object: { kind: Event, involvedObject: { kind: Pod, namespace: elsewhere, name: web } }
  errors:
    - 'involvedObject.namespace: Invalid value: "elsewhere": does not match event.namespace'
