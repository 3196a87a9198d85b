// The components' Prometheus pages, and the job of each, named as kube-prometheus names it.

import { groupOf, nodeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";

const STATE_JOB = "kube-state-metrics";
export const KUBELET_JOB = "kubelet";
export const CONTROLLER_MANAGER_JOB = "kube-controller-manager";
/** The job of the supervisor, and of every component that has no counterpart in Kubernetes. */
export const OWN_JOB = "kubedrill";

const JOB_OF_GROUP: Readonly<Record<string, string>> = {
  "api-server": "apiserver",
  controllers: CONTROLLER_MANAGER_JOB,
  hpa: CONTROLLER_MANAGER_JOB,
  scheduler: "kube-scheduler",
  proxy: "kube-proxy",
  "node-agent": KUBELET_JOB,
  [HOLLOW_HOST]: KUBELET_JOB,
};

export const JOBS = [...new Set(Object.values(JOB_OF_GROUP)), STATE_JOB, OWN_JOB];

/** A Prometheus page that a component serves. */
export interface Source {
  readonly component: string;
  readonly job: string;
  readonly method: "getMetrics" | "getObjectMetrics";
  /** The labels that are added to each of the page's samples. */
  readonly labels: Readonly<Record<string, string>>;
  /** Selects the page's metrics. By default, all are included. */
  readonly includes?: (metric: string) => boolean;
}

export function sourcesOf(component: string): Source[] {
  const group = groupOf(component);
  const node = nodeOf(component);
  const labels = { component, ...(node && { node }) };
  const own: Source = { component, job: JOB_OF_GROUP[group] ?? OWN_JOB, method: "getMetrics", labels };
  if (group === "api-server") return [own, { ...own, job: STATE_JOB, method: "getObjectMetrics" }];
  if (group === "container-runtime") return [own, { ...own, job: KUBELET_JOB, method: "getObjectMetrics" }];
  return [own];
}
