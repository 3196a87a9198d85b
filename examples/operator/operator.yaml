apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: websites.example.com }
spec:
  group: example.com
  scope: Namespaced
  names: { kind: Website, plural: websites }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: { type: string }
                replicas: { type: integer, default: 1 }
            status:
              type: object
              properties:
                observedGeneration: { type: integer }
                reconciledBy: { type: string }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: website-operator }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: website-operator }
rules:
  - { apiGroups: [example.com], resources: [websites], verbs: [list, watch] }
  - { apiGroups: [example.com], resources: [websites/status], verbs: [patch] }
  - { apiGroups: [apps], resources: [deployments], verbs: [create, patch] }
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [website-operator]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: website-operator }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: website-operator }
subjects: [{ kind: ServiceAccount, name: website-operator, namespace: default }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: website-operator }
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update] }
  - { apiGroups: [""], resources: [secrets], verbs: [get, create] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: website-operator }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: website-operator }
subjects: [{ kind: ServiceAccount, name: website-operator }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: website-operator }
webhooks:
  - name: websites.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 5
    clientConfig:
      service: { namespace: default, name: website-operator }
    rules:
      - { apiGroups: [example.com], apiVersions: [v1], resources: [websites], operations: [CREATE, UPDATE] }
---
apiVersion: v1
kind: Service
metadata: { name: website-operator }
spec:
  selector: { app: website-operator }
  ports: [{ port: 443, targetPort: webhook }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: website-operator }
spec:
  replicas: 2
  minReadySeconds: 2 # The rollout is complete only once the webhook's Service routes to the pods.
  selector:
    matchLabels: { app: website-operator }
  template:
    metadata:
      labels: { app: website-operator }
    spec:
      serviceAccountName: website-operator
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: { matchLabels: { app: website-operator } }
      containers:
        - name: operator
          image: example.com/website-operator:1
          env:
            - { name: POD_NAME, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          ports: [{ name: webhook, containerPort: 9443 }]
          readinessProbe: { tcpSocket: { port: webhook }, periodSeconds: 1 }
