- name: a pod with bad metadata
  object:
    kind: Pod
    metadata:
      name: Bad_Name
      labels: { "a b": ok, k: "bad value", "a/b/c": x, "/x": y }
      annotations: { "bad key": v, controller.kubernetes.io/pod-deletion-cost: high }
      finalizers: [orphan, foregroundDeletion]
      ownerReferences: [{ apiVersion: v1, kind: Pod, name: "", uid: u }]
    spec: { containers: [{ name: app, image: app }] }
  errors:
    - 'metadata.name: Invalid value: "Bad_Name": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, ''-'' or ''.'', and must start and end with an alphanumeric character (e.g. ''example.com'', regex used for validation is ''[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'')'
    - 'metadata.labels: Invalid value: "a b": name part must consist of alphanumeric characters, ''-'', ''_'' or ''.'', and must start and end with an alphanumeric character (e.g. ''MyName'',  or ''my.name'',  or ''123-abc'', regex used for validation is ''([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]'')'
    - 'metadata.labels: Invalid value: "bad value": a valid label must be an empty string or consist of alphanumeric characters, ''-'', ''_'' or ''.'', and must start and end with an alphanumeric character (e.g. ''MyValue'',  or ''my_value'',  or ''12345'', regex used for validation is ''(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?'')'
    - 'metadata.labels: Invalid value: "a/b/c": a qualified name must consist of alphanumeric characters, ''-'', ''_'' or ''.'', and must start and end with an alphanumeric character (e.g. ''MyName'',  or ''my.name'',  or ''123-abc'', regex used for validation is ''([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]'') with an optional DNS subdomain prefix and ''/'' (e.g. ''example.com/MyName'')'
    - 'metadata.labels: Invalid value: "/x": prefix part must be non-empty'
    - 'metadata.annotations: Invalid value: "bad key": name part must consist of alphanumeric characters, ''-'', ''_'' or ''.'', and must start and end with an alphanumeric character (e.g. ''MyName'',  or ''my.name'',  or ''123-abc'', regex used for validation is ''([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]'')'
    - 'metadata.ownerReferences.name: Invalid value: "": must not be empty'
    - 'metadata.finalizers: Invalid value: ["orphan","foregroundDeletion"]: finalizer orphan and foregroundDeletion cannot be both set'
    - 'metadata.annotations[controller.kubernetes.io/pod-deletion-cost]: Invalid value: "high": must be a 32bit integer'

- name: a pod with no containers
  object:
    {
      kind: Pod,
      spec: { restartPolicy: Sometimes, dnsPolicy: None, activeDeadlineSeconds: 0, hostname: a.b },
    }
  errors:
    - "spec.containers: Required value"
    - 'spec.restartPolicy: Unsupported value: "Sometimes": supported values: "Always", "OnFailure", "Never"'
    - "spec.dnsConfig: Required value: must provide `dnsConfig` when `dnsPolicy` is None"
    - "spec.activeDeadlineSeconds: Invalid value: 0: must be between 1 and 2147483647, inclusive"
    - 'spec.hostname: Invalid value: "a.b": must not contain dots'

- name: bad containers
  object:
    kind: Pod
    spec:
      containers:
        - name: App
          imagePullPolicy: Maybe
          ports: [{ containerPort: 70000, name: a-very-long-port-name }, { name: "80", protocol: tcp }]
        - { name: twin, image: " app", restartPolicy: Always, ports: [{ containerPort: 80, hostPort: 80 }] }
        - {
            name: twin,
            image: app,
            securityContext: { runAsUser: -1 },
            ports: [{ containerPort: 81, hostPort: 80 }],
          }
      initContainers:
        - { name: init, image: app, readinessProbe: { tcpSocket: { port: 80 } } }
        - { name: side, image: app, restartPolicy: Never }
  errors:
    - 'spec.containers[0].name: Invalid value: "App": a lowercase RFC 1123 label must consist of lower case alphanumeric characters or ''-'', and must start and end with an alphanumeric character (e.g. ''my-name'',  or ''123-abc'', regex used for validation is ''[a-z0-9]([-a-z0-9]*[a-z0-9])?'')'
    - "spec.containers[0].image: Required value"
    - 'spec.containers[0].ports[0].name: Invalid value: "a-very-long-port-name": must be no more than 15 characters'
    - "spec.containers[0].ports[0].containerPort: Invalid value: 70000: must be between 1 and 65535, inclusive"
    - 'spec.containers[0].ports[1].name: Invalid value: "80": must contain at least one letter (a-z)'
    - "spec.containers[0].ports[1].containerPort: Required value"
    - 'spec.containers[0].ports[1].protocol: Unsupported value: "tcp": supported values: "SCTP", "TCP", "UDP"'
    - 'spec.containers[0].imagePullPolicy: Unsupported value: "Maybe": supported values: "Always", "IfNotPresent", "Never"'
    - "spec.containers[2].securityContext.runAsUser: Invalid value: -1: must be between 0 and 2147483647, inclusive"
    - 'spec.containers[2].name: Duplicate value: "twin"'
    - 'spec.containers[2].ports[0].hostPort: Duplicate value: "TCP//80"'
    - "spec.initContainers[0].readinessProbe: Forbidden: may not be set for init containers without restartPolicy=Always"
    - 'spec.containers[1].image: Invalid value: " app": must not have leading or trailing whitespace'

- name: bad probes and hooks
  object:
    kind: Pod
    spec:
      containers:
        - name: app
          image: app
          livenessProbe: { successThreshold: 2, periodSeconds: -1, terminationGracePeriodSeconds: 0 }
          readinessProbe:
            httpGet: { port: 0, scheme: FTP, httpHeaders: [{ name: "a b", value: c }] }
            tcpSocket: { port: 80 }
            terminationGracePeriodSeconds: 5
          startupProbe: { exec: {} }
          lifecycle: { preStop: { sleep: { seconds: 60 } }, postStart: { httpGet: { port: "no_name" } } }
  errors:
    - 'spec.containers[0].lifecycle.postStart.httpGet.port: Invalid value: "no_name": must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)'
    - "spec.containers[0].lifecycle.preStop.sleep: Invalid value: 60: must be non-negative and less than terminationGracePeriodSeconds (30)"
    - "spec.containers[0].livenessProbe: Required value: must specify a handler type"
    - "spec.containers[0].livenessProbe.periodSeconds: Invalid value: -1: must be greater than or equal to 0"
    - "spec.containers[0].livenessProbe.terminationGracePeriodSeconds: Invalid value: 0: must be greater than 0"
    - "spec.containers[0].livenessProbe.successThreshold: Invalid value: 2: must be 1"
    - "spec.containers[0].readinessProbe.httpGet.port: Invalid value: 0: must be between 1 and 65535, inclusive"
    - 'spec.containers[0].readinessProbe.httpGet.scheme: Unsupported value: "FTP": supported values: "HTTP", "HTTPS"'
    - 'spec.containers[0].readinessProbe.httpGet.httpHeaders: Invalid value: "a b": a valid HTTP header must consist of alphanumeric characters or ''-'' (e.g. ''X-Header-Name'', regex used for validation is ''[-A-Za-z0-9]+'')'
    - "spec.containers[0].readinessProbe.tcpSocket: Forbidden: may not specify more than 1 handler type"
    - "spec.containers[0].readinessProbe.terminationGracePeriodSeconds: Invalid value: 5: must not be set for readinessProbes"
    - "spec.containers[0].startupProbe.exec.command: Required value"

- name: bad resources
  object:
    kind: Pod
    spec:
      containers:
        - { name: a, image: app, resources: { requests: { cpu: "2", memory: -1Mi }, limits: { cpu: "1" } } }
        - { name: b, image: app, resources: { requests: { gpu: "1", example.com/gpu: 500m } } }
        - {
            name: c,
            image: app,
            resources: { requests: { hugepages-2Mi: 2Mi }, limits: { hugepages-2Mi: 4Mi } },
          }
        - { name: d, image: app, resizePolicy: [{ resourceName: disk, restartPolicy: Later }] }
  errors:
    - 'spec.containers[0].resources.requests: Invalid value: "2": must be less than or equal to cpu limit of 1'
    - 'spec.containers[0].resources.requests[memory]: Invalid value: "-1Mi": must be greater than or equal to 0'
    - 'spec.containers[1].resources.requests[gpu]: Invalid value: "gpu": must be a standard resource type or fully qualified'
    - 'spec.containers[1].resources.requests[gpu]: Invalid value: "gpu": must be a standard resource for containers'
    - 'spec.containers[1].resources.requests[example.com/gpu]: Invalid value: "500m": must be an integer'
    - "spec.containers[1].resources.limits: Required value: Limit must be set for non overcommitable resources"
    - 'spec.containers[2].resources.requests: Invalid value: "2Mi": must be equal to hugepages-2Mi limit of 4Mi'
    - "spec.containers[2].resources: Forbidden: HugePages require cpu or memory"
    - 'spec.containers[3].resizePolicy: Unsupported value: "disk": supported values: "cpu", "memory"'
    - 'spec.containers[3].resizePolicy: Unsupported value: "Later": supported values: "NotRequired", "RestartContainer"'

- name: containers that outgrow their pod
  object:
    kind: Pod
    spec:
      resources: { requests: { cpu: 100m, memory: 1Mi }, limits: { cpu: 200m, ephemeral-storage: 1Gi } }
      containers: [{ name: a, image: app, resources: { limits: { cpu: 300m, memory: 2Mi } } }]
  errors:
    - 'spec.resources.limits[ephemeral-storage]: Unsupported value: "ephemeral-storage": supported values: "cpu", "hugepages-", "memory"'
    - 'spec.resources.requests[cpu]: Invalid value: "100m": must be greater than or equal to aggregate container requests of 300m'
    - 'spec.resources.requests[memory]: Invalid value: "1Mi": must be greater than or equal to aggregate container requests of 2Mi'
    - 'spec.resources.containers[0][cpu].limits: Invalid value: "300m": must be less than or equal to pod limits of 200m'

- name: a bad environment
  object:
    kind: Pod
    spec:
      containers:
        - name: app
          image: app
          env:
            - { name: "A=B" }
            - { name: C, value: x, valueFrom: { fieldRef: { fieldPath: spec.nothing } } }
            - { name: D, valueFrom: {} }
            - { name: E, valueFrom: { secretKeyRef: { name: s, key: "a b" } } }
            - { name: F, valueFrom: { resourceFieldRef: { resource: limits.cpu, divisor: 1Mi } } }
            - { name: G, valueFrom: { resourceFieldRef: { resource: cpu } } }
            - { name: H, valueFrom: { fieldRef: { fieldPath: metadata.labels } } }
          envFrom: [{ prefix: P }, { configMapRef: {} }]
  errors:
    - 'spec.containers[0].env[0].name: Invalid value: "A=B": a valid environment variable name must consist only of printable ASCII characters other than ''='''
    - 'spec.containers[0].env[1].valueFrom.fieldRef.fieldPath: Invalid value: "spec.nothing": error converting fieldPath: field label not supported: spec.nothing'
    - 'spec.containers[0].env[1].valueFrom: Invalid value: "": may not be specified when `value` is not empty'
    - 'spec.containers[0].env[2].valueFrom: Invalid value: "": must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`'
    - 'spec.containers[0].env[3].valueFrom.secretKeyRef.key: Invalid value: "a b": a valid config key must consist of alphanumeric characters, ''-'', ''_'' or ''.'' (e.g. ''key.name'',  or ''KEY_NAME'',  or ''key-name'', regex used for validation is ''[-._a-zA-Z0-9]+'')'
    - 'spec.containers[0].env[4].valueFrom.resourceFieldRef.divisor: Invalid value: "limits.cpu": only divisor''s values 1m and 1 are supported with the cpu resource'
    - 'spec.containers[0].env[5].valueFrom.resourceFieldRef.resource: Unsupported value: "cpu": supported values: "limits.cpu", "limits.ephemeral-storage", "limits.memory", "requests.cpu", "requests.ephemeral-storage", "requests.memory"'
    - 'spec.containers[0].env[6].valueFrom.fieldRef.fieldPath: Unsupported value: "metadata.labels": supported values: "metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs"'
    - 'spec.containers[0].envFrom: Invalid value: "": must specify one of: `configMapRef` or `secretRef`'
    - "spec.containers[0].envFrom[1].configMapRef.name: Required value"

- name: bad volumes
  object:
    kind: Pod
    spec:
      volumes:
        - { name: two, emptyDir: {}, configMap: { name: c } }
        - { name: up, hostPath: { path: /a/../b, type: Folder } }
        - { name: files, secret: { defaultMode: 1000, items: [{ key: k, path: ../x }] } }
        - { name: ok }
        - { name: ok }
        - { name: info, downwardAPI: { items: [{ path: /x }] } }
      containers:
        - name: app
          image: app
          volumeMounts: [{ name: missing, mountPath: /a }, { name: ok, mountPath: /a, subPath: ../b }]
  errors:
    - "spec.volumes[0].configMap: Forbidden: may not specify more than 1 volume type"
    - 'spec.volumes[1].hostPath.path: Invalid value: "/a/../b": must not contain ''..'''
    - 'spec.volumes[1].hostPath.type: Unsupported value: "Folder": supported values: "", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"'
    - "spec.volumes[2].secret.secretName: Required value"
    - "spec.volumes[2].secret.defaultMode: Invalid value: 1000: must be a number between 0 and 0777 (octal), both inclusive"
    - 'spec.volumes[2].secret.items[0].path: Invalid value: "../x": must not contain ''..'''
    - 'spec.volumes[4].name: Duplicate value: "ok"'
    - 'spec.volumes[5].downwardAPI.path: Invalid value: "/x": must be a relative path'
    - "spec.volumes[5].downwardAPI: Required value: one of fieldRef and resourceFieldRef is required"
    - 'spec.containers[0].volumeMounts[0].name: Not found: "missing"'
    - 'spec.containers[0].volumeMounts[1].mountPath: Invalid value: "/a": must be unique'
    - 'spec.containers[0].volumeMounts.subPath: Invalid value: "../b": must not contain ''..'''

- name: bad placement
  object:
    kind: Pod
    spec:
      containers: [{ name: app, image: app }]
      nodeName: node-1
      schedulingGates: [{ name: wait }]
      tolerations: [{ value: v }, { key: k, operator: Exists, value: v, effect: Later, tolerationSeconds: 1 }]
      topologySpreadConstraints:
        - { maxSkew: 0, whenUnsatisfiable: Never }
        - { maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, minDomains: 2 }
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [] }
          preferredDuringSchedulingIgnoredDuringExecution:
            - {
                weight: 0,
                preference: { matchExpressions: [{ key: k, operator: In }, { key: k, operator: Is }] },
              }
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{ matchLabelKeys: [app] }]
  errors:
    - "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: Required value: must have at least one node selector term"
    - "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].weight: Invalid value: 0: must be in the range 1-100"
    - "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchExpressions[0].values: Required value: must be specified when `operator` is 'In' or 'NotIn'"
    - 'spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution[0].preference.matchExpressions[1].operator: Invalid value: "Is": not a valid selector operator'
    - "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys: Forbidden: must not be specified when labelSelector is not set"
    - "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: Required value: can not be empty"
    - 'spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: Invalid value: "": name part must be non-empty'
    - 'spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey: Invalid value: "": name part must consist of alphanumeric characters, ''-'', ''_'' or ''.'', and must start and end with an alphanumeric character (e.g. ''MyName'',  or ''my.name'',  or ''123-abc'', regex used for validation is ''([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]'')'
    - "spec.topologySpreadConstraints[0].maxSkew: Invalid value: 0: must be greater than zero"
    - "spec.topologySpreadConstraints[0].topologyKey: Required value: can not be empty"
    - 'spec.topologySpreadConstraints[0].whenUnsatisfiable: Unsupported value: "Never": supported values: "DoNotSchedule", "ScheduleAnyway"'
    - "spec.topologySpreadConstraints[1].minDomains: Invalid value: 2: can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ScheduleAnyway"
    - 'spec.tolerations[0].operator: Invalid value: "": operator must be Exists when `key` is empty, which means "match all values and all keys"'
    - 'spec.tolerations[1].effect: Invalid value: "Later": effect must be ''NoExecute'' when `tolerationSeconds` is set'
    - 'spec.tolerations[1].operator: Invalid value: "v": value must be empty when `operator` is ''Exists'''
    - 'spec.tolerations[1].effect: Unsupported value: "Later": supported values: "NoSchedule", "PreferNoSchedule", "NoExecute"'
    - "spec.nodeName: Forbidden: cannot be set until all schedulingGates have been cleared"

- name: a pod of an unknown account
  object: { kind: Pod, spec: { serviceAccountName: nobody, containers: [{ name: app, image: app }] } }
  errors:
    - 'pods "web" is forbidden: error looking up service account cases/nobody: serviceaccount "nobody" not found'

- name: a pod of an unknown priority class
  object: { kind: Pod, spec: { priorityClassName: nothing, containers: [{ name: app, image: app }] } }
  errors:
    - 'pods "web" is forbidden: no PriorityClass with name nothing was found'

- name: a pod that states its own priority
  object: { kind: Pod, spec: { priority: 5, containers: [{ name: app, image: app }] } }
  errors:
    - 'pods "web" is forbidden: the integer value of priority (5) must not be provided in pod spec; priority admission controller computed 0 from the given PriorityClass name'

- name: a pod with likely mistakes
  object:
    kind: Pod
    spec:
      nodeSelector: { beta.kubernetes.io/os: linux }
      topologySpreadConstraints: [{ maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule }]
      containers:
        - name: app
          image: app
          resources: { limits: { memory: 400m } }
          env: [{ name: A, value: "1" }, { name: A, value: "2" }, { name: A, value: "$(A):3" }]
          ports: [{ name: http, containerPort: 80 }]
        - { name: other, image: app, ports: [{ name: http, containerPort: 81 }] }
  warnings:
    - 'spec.nodeSelector[beta.kubernetes.io/os]: deprecated since v1.14; use "kubernetes.io/os" instead'
    - "spec.topologySpreadConstraints[0].labelSelector: a null labelSelector results in matching no pod"
    - 'spec.containers[0].resources.limits[memory]: fractional byte value "400m" is invalid, must be an integer'
    - 'spec.containers[0].resources.requests[memory]: fractional byte value "400m" is invalid, must be an integer'
    - 'spec.containers[0].env[1]: hides previous definition of "A", which may be dropped when using apply'
    - 'spec.containers[1].ports[0]: duplicate port name "http" with spec.containers[0].ports[0], services and probes that select ports by name will use spec.containers[0].ports[0]'

- name: bad search domains and a repeated spread constraint
  object:
    kind: Pod
    spec:
      containers:
        - name: app
          image: app:1
      dnsConfig:
        searches:
          - Not Valid!
          - _srv.example.com.
          - .
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {}
        - maxSkew: 1
          topologyKey: zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {}
  errors:
    - "spec.dnsConfig.searches[0]: Invalid value: \"Not Valid!\": a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is '_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?(\\._?[a-z0-9]([-_a-z0-9]*[a-z0-9])?)*')"
    - 'spec.topologySpreadConstraints[0].{topologyKey, whenUnsatisfiable}: Duplicate value: "{zone, DoNotSchedule}"'
