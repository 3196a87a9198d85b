# An admission webhook that labels pods. The drill gives the certificate, since it needs it for `caBundle` too.
apiVersion: apps/v1
kind: Deployment
metadata: { name: labeller, namespace: policy }
spec:
  selector: { matchLabels: { app: labeller } }
  template:
    metadata: { labels: { app: labeller } }
    spec:
      containers:
        - name: labeller
          image: registry.k8s.io/e2e-test-images/agnhost:2.53
          args: [webhook, --port=8443, --tls-cert-file=/tls/tls.crt, --tls-private-key-file=/tls/tls.key]
          ports: [{ containerPort: 8443 }]
          readinessProbe: { httpGet: { scheme: HTTPS, path: /readyz, port: 8443 }, periodSeconds: 1 }
          volumeMounts: [{ name: tls, mountPath: /tls }]
      volumes: [{ name: tls, secret: { secretName: labeller } }]
---
apiVersion: v1
kind: Service
metadata: { name: labeller, namespace: policy }
spec:
  selector: { app: labeller }
  ports: [{ port: 443, targetPort: 8443 }]
---
# A sample key, which protects nothing: it is public, and its certificate names only labeller.policy.svc.
apiVersion: v1
kind: Secret
metadata: { name: labeller, namespace: policy }
type: kubernetes.io/tls
data:
  tls.crt: ${certificate}
  tls.key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1JR0hBZ0VBTUJNR0J5cUdTTTQ5QWdFR0NDcUdTTTQ5QXdFSEJHMHdhd0lCQVFRZ2ZXRWNCRVFtcEswMWtHZmEKRTBCSmgrdzdPTkRsNTVWK3BWNUduMnBWTXhLaFJBTkNBQVJsSC9vVXlDZDRvdlFmRU5zaWQ4WWNuWkIvZlg3RQo4elFPV2pDb2NVLzJKY1JMUTFzczRBNWZCSjZZaGxhT1k4NGllbDFESnFLWXFocnU2dWVmcVVoYQotLS0tLUVORCBQUklWQVRFIEtFWS0tLS0tCg==
