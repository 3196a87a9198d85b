# Written for the tests, in the form that Kubernetes 1.34 gives `kubectl get all,cm,secret,pvc -A -o yaml`. Most defaults are left out.
apiVersion: v1
items:
  - apiVersion: v1
    kind: Pod
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      labels:
        app: web
        pod-template-hash: 6b7f9c8d54
      name: web-6b7f9c8d54-x2x4z
      namespace: shop
      ownerReferences:
        - apiVersion: apps/v1
          blockOwnerDeletion: true
          controller: true
          kind: ReplicaSet
          name: web-6b7f9c8d54
          uid: 7c1f0b52-3a9e-4d61-8f20-000000000002
      resourceVersion: "4103"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000003
    spec:
      containers:
        - image: example.com/web:1
          imagePullPolicy: IfNotPresent
          name: web
          resources: {}
      nodeName: worker-a
      priority: 1000
      priorityClassName: high
  - apiVersion: v1
    kind: Pod
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      generation: 1
      name: tool
      namespace: shop
      resourceVersion: "4104"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000004
    spec:
      containers:
        - image: example.com/tool:1
          imagePullPolicy: IfNotPresent
          name: tool
          resources: {}
          volumeMounts:
            - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              name: kube-api-access-9qv7d
              readOnly: true
      nodeName: worker-a
      preemptionPolicy: PreemptLowerPriority
      priority: 0
      tolerations:
        - effect: NoExecute
          key: node.kubernetes.io/not-ready
          operator: Exists
          tolerationSeconds: 300
        - effect: NoExecute
          key: node.kubernetes.io/unreachable
          operator: Exists
          tolerationSeconds: 300
      volumes:
        - name: files
          persistentVolumeClaim:
            claimName: files
        - name: kube-api-access-9qv7d
          projected:
            defaultMode: 420
            sources:
              - serviceAccountToken:
                  expirationSeconds: 3607
                  path: token
    status:
      phase: Running
      qosClass: BestEffort
  - apiVersion: v1
    kind: Pod
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      deletionTimestamp: "2025-11-03T10:00:00Z"
      name: old
      namespace: shop
      resourceVersion: "4105"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000005
    spec:
      containers:
        - image: example.com/old:1
          imagePullPolicy: IfNotPresent
          name: old
          resources: {}
  - apiVersion: v1
    kind: Pod
    metadata:
      annotations:
        kubernetes.io/config.mirror: 5f1c
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: etcd-main
      namespace: kube-system
      resourceVersion: "4114"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000014
    spec:
      containers:
        - image: example.com/etcd:1
          imagePullPolicy: IfNotPresent
          name: etcd
          resources: {}
  - apiVersion: v1
    kind: Service
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: kubernetes
      namespace: default
      resourceVersion: "4108"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000008
    spec:
      clusterIP: 172.20.0.1
      clusterIPs:
        - 172.20.0.1
      ipFamilies:
        - IPv4
      ipFamilyPolicy: SingleStack
      ports:
        - port: 443
  - apiVersion: v1
    kind: Service
    metadata:
      annotations:
        kubectl.kubernetes.io/last-applied-configuration: |
          {"spec":{"ports":[{"name":"http","nodePort":30080,"port":80},{"name":"admin","port":81}]}}
      creationTimestamp: "2025-11-03T09:12:44Z"
      finalizers:
        - service.kubernetes.io/load-balancer-cleanup
      name: web
      namespace: shop
      resourceVersion: "4106"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000006
    spec:
      clusterIP: 172.20.14.9
      clusterIPs:
        - 172.20.14.9
      ipFamilies:
        - IPv4
      ipFamilyPolicy: SingleStack
      ports:
        - name: http
          nodePort: 30080
          port: 80
        - name: admin
          nodePort: 31877
          port: 81
      selector:
        app: web
      type: LoadBalancer
    status:
      loadBalancer: {}
  - apiVersion: v1
    kind: Service
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: db
      namespace: shop
      resourceVersion: "4107"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000007
    spec:
      clusterIP: None
      clusterIPs:
        - None
      ipFamilies:
        - IPv4
      ipFamilyPolicy: SingleStack
      ports:
        - port: 5432
      selector:
        app: db
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      annotations:
        deployment.kubernetes.io/revision: "3"
        team: shop
      creationTimestamp: "2025-11-03T09:12:44Z"
      generation: 3
      name: web
      namespace: shop
      resourceVersion: "4101"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000001
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: web
      template:
        metadata:
          labels:
            app: web
        spec:
          containers:
            - image: example.com/web:1
              imagePullPolicy: IfNotPresent
              name: web
              resources: {}
          priorityClassName: high
          serviceAccount: web
          serviceAccountName: web
    status:
      observedGeneration: 3
      readyReplicas: 2
      replicas: 2
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      labels:
        app: web
        pod-template-hash: 6b7f9c8d54
      name: web-6b7f9c8d54
      namespace: shop
      ownerReferences:
        - apiVersion: apps/v1
          blockOwnerDeletion: true
          controller: true
          kind: Deployment
          name: web
          uid: 7c1f0b52-3a9e-4d61-8f20-000000000001
      resourceVersion: "4102"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000002
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: web
          pod-template-hash: 6b7f9c8d54
      template:
        metadata:
          labels:
            app: web
            pod-template-hash: 6b7f9c8d54
        spec:
          containers:
            - image: example.com/web:1
              imagePullPolicy: IfNotPresent
              name: web
              resources: {}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: db
      namespace: shop
      resourceVersion: "4109"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000009
    spec:
      replicas: 1
      selector:
        matchLabels:
          app: db
      serviceName: db
      template:
        metadata:
          labels:
            app: db
        spec:
          containers:
            - image: example.com/db:1
              imagePullPolicy: IfNotPresent
              name: db
              resources: {}
      volumeClaimTemplates:
        - apiVersion: v1
          kind: PersistentVolumeClaim
          metadata:
            name: data
          spec:
            accessModes:
              - ReadWriteOnce
            resources:
              requests:
                storage: 1Gi
            storageClassName: gp3
            volumeMode: Filesystem
          status:
            phase: Pending
  - apiVersion: batch/v1
    kind: CronJob
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: report
      namespace: shop
      resourceVersion: "4111"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000011
    spec:
      jobTemplate:
        metadata: {}
        spec:
          template:
            metadata: {}
            spec:
              containers:
                - image: example.com/report:1
                  imagePullPolicy: IfNotPresent
                  name: report
                  resources: {}
              restartPolicy: Never
      schedule: 0 3 * * *
  - apiVersion: batch/v1
    kind: Job
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      labels:
        batch.kubernetes.io/controller-uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
        batch.kubernetes.io/job-name: migrate
        controller-uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
        job-name: migrate
      name: migrate
      namespace: shop
      resourceVersion: "4110"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
    spec:
      manualSelector: false
      selector:
        matchLabels:
          batch.kubernetes.io/controller-uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
      template:
        metadata:
          labels:
            batch.kubernetes.io/controller-uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
            batch.kubernetes.io/job-name: migrate
            controller-uid: 7c1f0b52-3a9e-4d61-8f20-000000000010
            job-name: migrate
        spec:
          containers:
            - image: example.com/migrate:1
              imagePullPolicy: IfNotPresent
              name: migrate
              resources: {}
          restartPolicy: Never
    status:
      succeeded: 1
  - apiVersion: batch/v1
    kind: Job
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: report-29368980
      namespace: shop
      ownerReferences:
        - apiVersion: batch/v1
          blockOwnerDeletion: true
          controller: true
          kind: CronJob
          name: report
          uid: 7c1f0b52-3a9e-4d61-8f20-000000000011
      resourceVersion: "4112"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000012
    spec:
      template:
        metadata: {}
        spec:
          containers:
            - image: example.com/report:1
              imagePullPolicy: IfNotPresent
              name: report
              resources: {}
          restartPolicy: Never
  - apiVersion: v1
    data:
      ca.crt: none
    kind: ConfigMap
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: kube-root-ca.crt
      namespace: shop
      resourceVersion: "4115"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000015
  - apiVersion: v1
    data:
      Corefile: |
        .:53 {}
    kind: ConfigMap
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: coredns
      namespace: kube-system
      resourceVersion: "4116"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000016
  - apiVersion: v1
    kind: Secret
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: web-tls
      namespace: shop
      ownerReferences:
        - apiVersion: cert-manager.io/v1
          blockOwnerDeletion: true
          controller: true
          kind: Certificate
          name: web-tls
          uid: 7c1f0b52-3a9e-4d61-8f20-000000000013
      resourceVersion: "4117"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000017
    type: Opaque
  - apiVersion: v1
    kind: Secret
    metadata:
      creationTimestamp: "2025-11-03T09:12:44Z"
      name: web-token
      namespace: shop
      resourceVersion: "4118"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000018
    type: kubernetes.io/service-account-token
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      annotations:
        pv.kubernetes.io/bind-completed: "yes"
        pv.kubernetes.io/bound-by-controller: "yes"
        volume.kubernetes.io/selected-node: worker-a
        volume.kubernetes.io/storage-provisioner: ebs.csi.aws.com
      creationTimestamp: "2025-11-03T09:12:44Z"
      finalizers:
        - kubernetes.io/pvc-protection
      name: data-db-0
      namespace: shop
      resourceVersion: "4119"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000019
    spec:
      accessModes:
        - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
      storageClassName: gp3
      volumeMode: Filesystem
      volumeName: pvc-0a1b
    status:
      phase: Bound
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      annotations:
        pv.kubernetes.io/bind-completed: "yes"
        pv.kubernetes.io/bound-by-controller: "yes"
        volume.kubernetes.io/selected-node: worker-a
        volume.kubernetes.io/storage-provisioner: ebs.csi.aws.com
      creationTimestamp: "2025-11-03T09:12:44Z"
      finalizers:
        - kubernetes.io/pvc-protection
      name: files
      namespace: shop
      resourceVersion: "4120"
      uid: 7c1f0b52-3a9e-4d61-8f20-000000000020
    spec:
      accessModes:
        - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
      storageClassName: gp3
      volumeMode: Filesystem
      volumeName: pvc-2c3d
    status:
      phase: Bound
kind: List
metadata:
  resourceVersion: ""
