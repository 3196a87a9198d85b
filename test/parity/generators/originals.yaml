# What the manifest generator mutates. Any edit changes every case, and needs `make parity`.
apiVersion: v1
kind: Pod
metadata: { name: containers, labels: { app: web }, annotations: { note: text } }
spec:
  restartPolicy: OnFailure
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 20
  initContainers: [{ name: helper, image: "helper:1", restartPolicy: Always }]
  containers:
    - name: app
      image: "web:1"
      imagePullPolicy: IfNotPresent
      ports: [{ name: http, containerPort: 8080, hostPort: 80, protocol: TCP }]
      env:
        - { name: MODE, value: fast }
        - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
        - { name: KEY, valueFrom: { secretKeyRef: { name: keys, key: main } } }
      envFrom: [{ prefix: X_, configMapRef: { name: settings } }]
      resources: { requests: { cpu: 100m, memory: 64Mi }, limits: { cpu: "1", memory: 128Mi } }
      readinessProbe: { httpGet: { path: /ready, port: http, scheme: HTTP }, periodSeconds: 5 }
      livenessProbe: { tcpSocket: { port: 8080 }, successThreshold: 1, failureThreshold: 3 }
      startupProbe: { grpc: { port: 9090 }, timeoutSeconds: 2 }
      lifecycle: { preStop: { sleep: { seconds: 5 } }, postStart: { exec: { command: [warm] } } }
      securityContext: { runAsUser: 1000, allowPrivilegeEscalation: false }
      volumeMounts: [{ name: settings, mountPath: /etc/app, subPath: main, readOnly: true }]
  volumes:
    - { name: settings, configMap: { name: settings, defaultMode: 256, items: [{ key: a, path: a.txt }] } }
    - { name: scratch, emptyDir: { sizeLimit: 1Gi } }
---
apiVersion: v1
kind: Pod
metadata: { name: placement }
spec:
  schedulerName: nobody
  hostname: host
  dnsPolicy: None
  dnsConfig: { nameservers: [192.0.2.1], searches: [example.com] }
  nodeSelector: { disk: ssd }
  schedulingGates: [{ name: wait }]
  readinessGates: [{ conditionType: example.com/open }]
  tolerations: [{ key: spot, operator: Equal, value: x, effect: NoExecute, tolerationSeconds: 30 }]
  topologySpreadConstraints:
    - maxSkew: 1
      minDomains: 2
      topologyKey: zone
      whenUnsatisfiable: DoNotSchedule
      labelSelector: { matchLabels: { app: web } }
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{ matchExpressions: [{ key: zone, operator: In, values: [a] }] }]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - { weight: 10, podAffinityTerm: { topologyKey: zone, labelSelector: { matchLabels: { app: web } } } }
  containers: [{ name: app, image: web }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 3
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 3
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 50%, maxUnavailable: 0 } }
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { restartPolicy: Always, containers: [{ name: app, image: "web:1" }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  serviceName: db
  podManagementPolicy: Parallel
  ordinals: { start: 1 }
  updateStrategy: { type: RollingUpdate, rollingUpdate: { partition: 1 } }
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Delete }
  selector: { matchExpressions: [{ key: app, operator: In, values: [db] }] }
  template:
    metadata: { labels: { app: db } }
    spec: { containers: [{ name: app, image: "db:1", volumeMounts: [{ name: data, mountPath: /data }] }] }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: agent }
spec:
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }
  selector: { matchLabels: { app: agent } }
  template: { metadata: { labels: { app: agent } }, spec: { containers: [{ name: app, image: "agent:1" }] } }
---
apiVersion: batch/v1
kind: Job
metadata: { name: work }
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 2
  backoffLimitPerIndex: 1
  maxFailedIndexes: 2
  ttlSecondsAfterFinished: 60
  podFailurePolicy: { rules: [{ action: FailIndex, onExitCodes: { operator: In, values: [3, 42] } }] }
  successPolicy: { rules: [{ succeededIndexes: 0-2, succeededCount: 2 }] }
  template: { spec: { restartPolicy: Never, containers: [{ name: app, image: "work:1" }] } }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: nightly }
spec:
  schedule: 0 3 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  failedJobsHistoryLimit: 2
  jobTemplate:
    spec: { template: { spec: { restartPolicy: OnFailure, containers: [{ name: app, image: "work:1" }] } } }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  type: ClusterIP
  selector: { app: web }
  sessionAffinity: ClientIP
  sessionAffinityConfig: { clientIP: { timeoutSeconds: 60 } }
  internalTrafficPolicy: Cluster
  ports:
    [{ name: http, port: 80, targetPort: http }, { name: dns, port: 53, protocol: UDP, targetPort: 5353 }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: web }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - { type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 60 } } }
    - { type: Pods, pods: { metric: { name: requests }, target: { type: AverageValue, averageValue: "10" } } }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 60
      selectPolicy: Min
      policies: [{ type: Pods, value: 1, periodSeconds: 30 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow, selector: { matchLabels: { app: web } } }
---
apiVersion: v1
kind: ResourceQuota
metadata: { name: team }
spec: { hard: { requests.cpu: "4", limits.memory: 8Gi }, scopes: [NotTerminating] }
---
apiVersion: v1
kind: LimitRange
metadata: { name: team }
spec:
  limits:
    - {
        type: Container,
        min: { cpu: 10m },
        max: { cpu: "2" },
        default: { cpu: "1" },
        maxLimitRequestRatio: { cpu: "4" },
      }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec:
  storageClassName: fast
  volumeMode: Filesystem
  accessModes: [ReadWriteOncePod]
  resources: { requests: { storage: 1Gi } }
