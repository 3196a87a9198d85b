// The manifests that scenarios are made of.
import * as resources from "#kube/resources";
import { IDLE, shellContainer } from "../../support/objects.ts";

export const HOST = "kubernetes.io/hostname";
export const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
export const SELECTOR = { matchLabels: { app: "web" } };

export function object(plural, name, content = {}, metadata = {}) {
  const { apiVersion, kind } = resources[plural];
  return { apiVersion, kind, metadata: { name, ...metadata }, ...content };
}

export const shell = (script = IDLE, more = {}) => shellContainer(script, more);

/** The spec of a pod that runs. */
export const running = (container = {}, spec = {}) => ({
  containers: [shell(IDLE, container)],
  terminationGracePeriodSeconds: 5,
  enableServiceLinks: false,
  ...spec,
});

/** The spec of a pod that no scheduler takes. */
export const unscheduled = (container = {}, spec = {}) =>
  running(container, { schedulerName: "nobody", ...spec });

export const pod = (name, spec = unscheduled(), metadata = {}) =>
  object("pods", name, { spec }, { labels: SELECTOR.matchLabels, ...metadata });

export const template = (spec = unscheduled()) => ({ metadata: { labels: SELECTOR.matchLabels }, spec });

/** A Deployment, ReplicaSet, StatefulSet or DaemonSet named "web". */
export const workload = (plural, spec = {}, podSpec = unscheduled()) =>
  object(plural, "web", { spec: { selector: SELECTOR, template: template(podSpec), ...spec } });

export const jobSpec = (spec = {}) => ({
  template: template(unscheduled({}, { restartPolicy: "Never" })),
  ...spec,
});
export const configMap = (name, data = { a: "1" }, metadata = {}) =>
  object("configMaps", name, { data }, metadata);
export const service = (spec = {}, name = "web") =>
  object("services", name, { spec: { selector: SELECTOR.matchLabels, ports: [{ port: 80 }], ...spec } });
export const budget = (spec, name = "web") =>
  object("podDisruptionBudgets", name, { spec: { selector: SELECTOR, ...spec } });

export const requesting = (requests, limits) => ({ resources: { requests, limits } });
export const isNew = (each) => each.metadata.annotations?.version === "2";
export const named = (name) => (each) => each.metadata.name === name;

/** Changes the pod template of "web". Version 1 is the template as it was made. */
export const changeTemplate = (s, plural, version = 2) =>
  s.patch(plural, "web", {
    spec: { template: { metadata: { annotations: version === 1 ? null : { version: String(version) } } } },
  });

export const scale = (s, plural, replicas) => s.patch(plural, "web/scale", { spec: { replicas } });
