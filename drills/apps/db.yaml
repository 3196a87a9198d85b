apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  serviceName: db
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      # A minute on an unreachable node, in place of the default five.
      tolerations:
        [{ key: node.kubernetes.io/unreachable, effect: NoExecute, operator: Exists, tolerationSeconds: 60 }]
      containers:
        - name: db
          image: example.com/db:1
          ports: [{ containerPort: 5432 }]
          readinessProbe: { tcpSocket: { port: 5432 }, periodSeconds: 1 }
---
apiVersion: v1
kind: Service
metadata: { name: db }
spec:
  selector: { app: db }
  ports: [{ port: 5432 }]
