import { WEB } from "#record/timeline.fixtures";

export const aService = (ports, spec, metadata) => ({
  kind: "Service",
  metadata: { name: "web", namespace: "default", ...metadata },
  spec: { selector: { app: "web" }, ports, ...spec },
});

export function aWorkload({ name = "web", kind = "Deployment", container, podSpec, spec, ...more } = {}) {
  const pod = { containers: [{ name: "app", image: "example.com/web", ...container }], ...podSpec };
  const template = { metadata: { labels: { app: name } }, spec: pod };
  return {
    id: WEB.replace("deployment/web", `${kind.toLowerCase()}/${name}`),
    target: `${kind.toLowerCase()}/${name}`,
    apiVersion: "apps/v1",
    kind,
    object: {
      metadata: { name, namespace: "default" },
      spec: { selector: { matchLabels: { app: name } }, template, ...spec },
    },
    podSpec: pod,
    podLabels: { app: name },
    budgets: [],
    claims: [],
    services: [aService([{ port: 80, targetPort: 8080 }], {}, { name })],
    ...more,
  };
}

export function aWorkloadSubject({ traffic = { type: "loaded", route: "svc/web:80/" }, ...parts } = {}) {
  const workload = aWorkload(parts);
  const { id, target, kind, object } = workload;
  return { id, target, kind, ...object.metadata, source: "web.yaml:1", workload, traffic };
}

export const mounting = (mountPath, volume, more) => ({
  container: { volumeMounts: [{ name: "v", mountPath }] },
  podSpec: { volumes: [{ name: "v", ...volume }] },
  ...more,
});
