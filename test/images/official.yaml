# The manifests that people write for these images, with nothing in them for kubedrill.
apiVersion: apps/v1
kind: Deployment
metadata: { name: nginx }
spec:
  replicas: 2
  selector: { matchLabels: { app: nginx } }
  template:
    metadata: { labels: { app: nginx } }
    spec:
      containers:
        - name: nginx
          image: nginx:1.27
          ports: [{ containerPort: 80 }]
          readinessProbe: { httpGet: { path: /, port: 80 }, periodSeconds: 2 }
          volumeMounts: [{ name: site, mountPath: /usr/share/nginx/html }]
      volumes: [{ name: site, configMap: { name: site } }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: site }
data: { index.html: my page }
---
apiVersion: v1
kind: Service
metadata: { name: nginx }
spec: { type: LoadBalancer, selector: { app: nginx }, ports: [{ port: 80 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: redis }
spec:
  selector: { matchLabels: { app: redis } }
  template:
    metadata: { labels: { app: redis } }
    spec:
      containers:
        - name: redis
          image: redis:7
          args: [--appendonly, "yes"]
          ports: [{ containerPort: 6379 }]
          readinessProbe: { exec: { command: [redis-cli, ping] }, periodSeconds: 2, timeoutSeconds: 5 }
          volumeMounts: [{ name: data, mountPath: /data }]
      volumes: [{ name: data, emptyDir: {} }]
---
apiVersion: v1
kind: Secret
metadata: { name: postgres }
stringData: { POSTGRES_PASSWORD: secret }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: postgres }
spec:
  serviceName: postgres
  selector: { matchLabels: { app: postgres } }
  template:
    metadata: { labels: { app: postgres } }
    spec:
      containers:
        - name: postgres
          image: postgres:17
          envFrom: [{ secretRef: { name: postgres } }]
          env: [{ name: PGDATA, value: /var/lib/postgresql/data/pgdata }]
          ports: [{ containerPort: 5432 }]
          readinessProbe:
            { exec: { command: [pg_isready, -U, postgres] }, periodSeconds: 2, timeoutSeconds: 5 }
          volumeMounts: [{ name: data, mountPath: /var/lib/postgresql/data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: postgres }
spec: { clusterIP: None, selector: { app: postgres }, ports: [{ port: 5432 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: java }
spec:
  selector: { matchLabels: { app: java } }
  template:
    metadata: { labels: { app: java } }
    spec:
      containers:
        - name: java
          image: shop/java:1
          ports: [{ containerPort: 8080 }]
          resources: { limits: { memory: 512Mi } }
          readinessProbe: { httpGet: { path: /, port: 8080 }, periodSeconds: 2, timeoutSeconds: 5 }
---
apiVersion: v1
kind: Service
metadata: { name: java }
spec: { type: LoadBalancer, selector: { app: java }, ports: [{ port: 80, targetPort: 8080 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: static }
spec:
  selector: { matchLabels: { app: static } }
  template:
    metadata: { labels: { app: static } }
    spec:
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: static
          image: shop/static:1
          ports: [{ containerPort: 8080 }]
          readinessProbe: { httpGet: { path: /, port: 8080 }, periodSeconds: 2 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata: { name: static }
spec: { type: LoadBalancer, selector: { app: static }, ports: [{ port: 80, targetPort: 8080 }] }
