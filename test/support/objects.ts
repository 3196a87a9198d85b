// Builders for the manifests that tests apply, and readers for what comes back.

/** Stays until SIGTERM, which a shell that is PID 1 would otherwise ignore. */
export const IDLE = "trap 'exit 0' TERM; sleep 600 & wait";

export const PAUSE = { name: "app", image: "registry.k8s.io/pause:3.10" };

export const onNode = (node) => ({ nodeSelector: { "kubernetes.io/hostname": node } });

export const envOf = (variables) =>
  Object.entries(variables).map(([name, value]) => ({ name, value: String(value) }));

/** A container that behaves as these settings of the stand-in say, such as `{ EXIT_CODE: 42 }`. Hollow ones do too. */
export const scriptedContainer = (settings = {}, overrides = {}) => ({
  name: "app",
  image: "kubedrill/app:1",
  env: envOf(
    Object.fromEntries(Object.entries(settings).map(([name, value]) => [`KUBEDRILL_${name}`, value])),
  ),
  ...overrides,
});

export const httpProbe = (path, timing = {}) => ({
  httpGet: { path, port: 8080 },
  periodSeconds: 1,
  ...timing,
});

/** The stand-in on port 8080, with a readiness probe. */
export const webContainer = (overrides = {}) => ({
  name: "app",
  image: "kubedrill/app:1",
  ports: [{ name: "http", containerPort: 8080 }],
  readinessProbe: httpProbe("/ready"),
  ...overrides,
});

export const shellContainer = (script, overrides = {}) => ({
  name: "app",
  image: "busybox:1.36",
  command: ["sh", "-c", script],
  ...overrides,
});

export const pod = (name, container, spec = {}) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, labels: { app: name } },
  spec: { containers: [container], terminationGracePeriodSeconds: 1, ...spec },
});

/** A pod that the Service or budget of this app selects. */
export const member = (app, name, container, spec) => ({
  ...pod(name, container, spec),
  metadata: { name, labels: { app } },
});

export const deployment = (name, { container = webContainer(), podSpec = {}, ...spec } = {}) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name },
  spec: {
    replicas: 3,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [container], ...podSpec } },
    ...spec,
  },
});

export const service = (name, spec = {}) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name },
  spec: { selector: { app: name }, ports: [{ port: 80, targetPort: "http" }], ...spec },
});

export const budget = (name, spec) => ({
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name },
  spec: { selector: { matchLabels: { app: name } }, ...spec },
});

export const claim = (name, spec = {}) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, ...spec },
});

export const nameOf = (object) => object.metadata.name;
export const conditionOf = (object, type) => object?.status.conditions?.find((entry) => entry.type === type);
export const isLive = (object) => !object.metadata.deletionTimestamp;
export const isReady = (object) => conditionOf(object, "Ready")?.status === "True" && isLive(object);
export const isFinished = ({ status }) => ["Succeeded", "Failed"].includes(status.phase);
