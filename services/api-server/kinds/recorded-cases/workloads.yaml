- name: an empty Deployment
  object: { kind: Deployment, spec: {} }
  errors:
    - "spec.selector: Required value"
    - "spec.template.metadata.labels: Invalid value: null: `selector` does not match template `labels`"
    - "spec.template.spec.containers: Required value"

- name: a bad Deployment
  object:
    kind: Deployment
    spec:
      replicas: -1
      minReadySeconds: 700
      selector: { matchLabels: { app: other } }
      strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 0% } }
      template:
        metadata: { labels: { app: web } }
        spec: { restartPolicy: Never, activeDeadlineSeconds: 5, containers: [{ name: app, image: app }] }
  errors:
    - "spec.replicas: Invalid value: -1: must be greater than or equal to 0"
    - 'spec.template.metadata.labels: Invalid value: {"app":"web"}: `selector` does not match template `labels`'
    - 'spec.template.spec.restartPolicy: Unsupported value: "Never": supported values: "Always"'
    - "spec.template.spec.activeDeadlineSeconds: Forbidden: activeDeadlineSeconds in ReplicaSet is not Supported"
    - 'spec.strategy.rollingUpdate.maxUnavailable: Invalid value: "0%": may not be 0 when `maxSurge` is 0'
    - "spec.progressDeadlineSeconds: Invalid value: 600: must be greater than minReadySeconds"

- name: a Deployment that both recreates and rolls
  object:
    kind: Deployment
    spec:
      selector: {}
      strategy: { type: Recreate, rollingUpdate: { maxSurge: 1 } }
      template: &template
        metadata: { labels: { app: web, tier: front } }
        spec: { nodeSelector: { place: nowhere }, containers: [{ name: app, image: app }] }
  errors:
    - "spec.selector: Invalid value: {}: empty selector is invalid for deployment"
    - "spec.strategy.rollingUpdate: Forbidden: may not be specified when strategy `type` is 'Recreate'"

- name: a Deployment with bad percentages
  object:
    kind: Deployment
    spec:
      selector: &selector { matchLabels: { app: web } }
      strategy: { rollingUpdate: { maxSurge: "1", maxUnavailable: 110% } }
      template: *template
  errors:
    - 'spec.strategy.rollingUpdate.maxSurge: Invalid value: "1": a valid percent string must be a numeric string followed by an ending ''%'' (e.g. ''1%'',  or ''93%'', regex used for validation is ''[0-9]+%'')'
    - 'spec.strategy.rollingUpdate.maxUnavailable: Invalid value: "110%": must not be greater than 100%'

- name: a Deployment with a dotted name
  object:
    {
      kind: Deployment,
      metadata: { name: a.b },
      spec: &workload { selector: *selector, template: *template },
    }
  warnings:
    - "metadata.name: this is used in Pod names and hostnames, which can result in surprising behavior; a DNS label is recommended: [must not contain dots]"

- name: a Deployment's new selector
  object: { kind: Deployment, spec: *workload }
  patch: &newSelector [{ op: add, path: /spec/selector/matchLabels/tier, value: front }]
  errors:
    - 'spec.selector: Invalid value: {"matchLabels":{"app":"web","tier":"front"}}: field is immutable'

- name: a Deployment's impossible status
  object: { kind: Deployment, spec: *workload }
  subresource: status
  patch: [{ op: replace, path: /status, value: { replicas: 1, availableReplicas: 2 } }]
  errors:
    - "status.availableReplicas: Invalid value: 2: cannot be greater than status.replicas"
    - "status.availableReplicas: Invalid value: 2: cannot be greater than readyReplicas"

- name: an empty ReplicaSet
  object: { kind: ReplicaSet, spec: {} }
  errors:
    - "spec.selector: Required value"
    - "spec.template.metadata.labels: Invalid value: null: `selector` does not match template `labels`"
    - "spec.template.spec.containers: Required value"

- name: an empty ReplicationController
  object: { kind: ReplicationController, spec: {} }
  errors:
    - "spec.selector: Required value"
    - "spec.template: Required value"

- name: a bad StatefulSet
  object:
    kind: StatefulSet
    spec:
      selector: *selector
      template: *template
      serviceName: Bad
      podManagementPolicy: Random
      updateStrategy: { rollingUpdate: { partition: -1 } }
      volumeClaimTemplates: [{ metadata: { name: data }, spec: {} }]
  errors:
    - 'spec.podManagementPolicy: Invalid value: "Random": must be ''OrderedReady'' or ''Parallel'''
    - "spec.updateStrategy.rollingUpdate.partition: Invalid value: -1: must be greater than or equal to 0"
    - "spec.volumeClaimTemplates[0].spec.accessModes: Required value: at least 1 access mode is required"
    - "spec.volumeClaimTemplates[0].spec.resources[storage]: Required value"
    - 'spec.serviceName: Invalid value: "Bad": a lowercase RFC 1123 label must consist of lower case alphanumeric characters or ''-'', and must start and end with an alphanumeric character (e.g. ''my-name'',  or ''123-abc'', regex used for validation is ''[a-z0-9]([-a-z0-9]*[a-z0-9])?'')'

- name: a StatefulSet with a bad container
  object:
    kind: StatefulSet
    spec:
      selector: *selector
      template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: App, image: app }] } }
  errors:
    - 'spec.template.spec.containers[0].name: Invalid value: "App": a lowercase RFC 1123 label must consist of lower case alphanumeric characters or ''-'', and must start and end with an alphanumeric character (e.g. ''my-name'',  or ''123-abc'', regex used for validation is ''[a-z0-9]([-a-z0-9]*[a-z0-9])?'')'

- name: a StatefulSet's new Service
  object: { kind: StatefulSet, spec: *workload }
  patch: [{ op: add, path: /spec/serviceName, value: other }]
  errors:
    - "spec: Forbidden: updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden"

- name: a DaemonSet that surges and also takes pods down
  object:
    kind: DaemonSet
    spec: { template: *template, updateStrategy: { rollingUpdate: { maxSurge: 1 } } }
  errors:
    - 'spec.template.metadata.labels: Invalid value: {"app":"web","tier":"front"}: `selector` does not match template `labels`'
    - "spec.updateStrategy.rollingUpdate.maxSurge: Invalid value: 1: may not be set when maxUnavailable is non-zero"

- name: a bad Job
  object:
    kind: Job
    spec: { parallelism: -1, completionMode: Indexed, maxFailedIndexes: 1, template: *template }
  errors:
    - "spec.parallelism: Invalid value: -1: must be greater than or equal to 0"
    - "spec.backoffLimitPerIndex: Required value: when maxFailedIndexes is specified"
    - "spec.completions: Required value: when completion mode is Indexed"
    - 'spec.template.spec.restartPolicy: Required value: valid values: "OnFailure", "Never"'

- name: a Job with a bad failure policy
  object:
    kind: Job
    spec:
      podFailurePolicy:
        rules:
          [
            { action: FailIndex, onExitCodes: { operator: In, containerName: x, values: [2, 0] } },
            { action: Retry },
          ]
      template:
        &once {
          spec:
            {
              restartPolicy: OnFailure,
              nodeSelector: { place: nowhere },
              containers: [{ name: app, image: app }],
            },
        }
  errors:
    - 'spec.podFailurePolicy.rules[0].action: Invalid value: "FailIndex": requires the backoffLimitPerIndex to be set'
    - 'spec.podFailurePolicy.rules[0].onExitCodes.containerName: Invalid value: "x": must be one of the container or initContainer names in the pod template'
    - "spec.podFailurePolicy.rules[0].onExitCodes.values[1]: Invalid value: 0: must not be 0 for the In operator"
    - "spec.podFailurePolicy.rules[0].onExitCodes.values: Invalid value: [2,0]: must be ordered"
    - 'spec.podFailurePolicy.rules[1].action: Unsupported value: "Retry": supported values: "Count", "FailIndex", "FailJob", "Ignore"'
    - "spec.podFailurePolicy.rules[1]: Invalid value: specifying one of OnExitCodes and OnPodConditions is required"
    - 'spec.template.spec.restartPolicy: Invalid value: "OnFailure": only "Never" is supported when podFailurePolicy is specified'

- name: a Job's new completions and image
  object: { kind: Job, spec: { template: *once } }
  patch:
    - { op: replace, path: /spec/completions, value: 2 }
    - { op: replace, path: /spec/template/spec/containers/0/image, value: other }
  errors:
    - "spec.completions: Invalid value: 2: field is immutable"
    - "spec.template: Invalid value: …"

- name: a bad CronJob
  object:
    kind: CronJob
    spec:
      {
        schedule: "61 * * * *",
        timeZone: Mars/Olympus,
        concurrencyPolicy: Queue,
        jobTemplate: &job { spec: { template: *once } },
      }
  errors:
    - 'spec.schedule: Invalid value: "61 * * * *": end of range (61) above maximum (59): 61'
    - 'spec.timeZone: Invalid value: "Mars/Olympus": unknown time zone Mars/Olympus'
    - 'spec.concurrencyPolicy: Unsupported value: "Queue": supported values: "Allow", "Forbid", "Replace"'

- name: a schedule of six fields
  object: { kind: CronJob, spec: { schedule: "0 * * * * *", jobTemplate: *job } }
  errors:
    - 'spec.schedule: Invalid value: "0 * * * * *": expected exactly 5 fields, found 6: [0 * * * * *]'

- name: a schedule with a stray word
  object: { kind: CronJob, spec: { schedule: "*/5 1-3 ? jan someday", jobTemplate: *job } }
  errors:
    - 'spec.schedule: Invalid value: "*/5 1-3 ? jan someday": failed to parse int from someday: strconv.Atoi: parsing "someday": invalid syntax'

- name: a schedule with its own zone
  object: { kind: CronJob, spec: { schedule: "TZ=UTC 0 0 * * *", jobTemplate: *job } }
  errors:
    - 'spec.schedule: Invalid value: "TZ=UTC 0 0 * * *": cannot use TZ or CRON_TZ in schedule, use timeZone field instead'

- name: a good CronJob
  object:
    {
      kind: CronJob,
      spec: { schedule: "0,30 9-17/2 1 JAN mon-fri", timeZone: Europe/Paris, jobTemplate: *job },
    }

- name: success rules that are wrong in every way
  object:
    kind: Job
    spec:
      completionMode: Indexed
      completions: 4
      successPolicy:
        rules:
          - succeededIndexes: 1-2-3
          - succeededIndexes: "9"
          - succeededIndexes: 2,1
          - {}
          - succeededCount: 9
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: app
              image: app:1
  errors:
    - 'spec.successPolicy.rules[0].succeededIndexes: Invalid value: "1-2-3": error parsing succeededIndexes: the fragment "1-2-3" violates the requirement that an index interval can have at most two parts separated by ''-'''
    - 'spec.successPolicy.rules[1].succeededIndexes: Invalid value: "9": error parsing succeededIndexes: too large index: "9"'
    - 'spec.successPolicy.rules[2].succeededIndexes: Invalid value: "2,1": error parsing succeededIndexes: non-increasing order, previous: 2, current: 1'
    - "spec.successPolicy.rules[3]: Required value: at least one of succeededCount or succeededIndexes must be specified"
    - "spec.successPolicy.rules[4].succeededCount: Invalid value: 9: must be less than or equal to 4 (the number of specified completions)"

- name: a claim template given twice
  object:
    kind: StatefulSet
    spec:
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: web
        spec:
          containers:
            - name: app
              image: app:1
      volumeClaimTemplates:
        - metadata:
            name: data
          spec:
            accessModes:
              - ReadWriteOnce
            resources:
              requests:
                storage: 1Gi
        - metadata:
            name: data
          spec:
            accessModes:
              - ReadWriteOnce
            resources:
              requests:
                storage: 1Gi
