// Which pages the components have, and the job of each, named as kube-prometheus names it.

import { groupOf, nodeOf } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";

const STATE_JOB = "kube-state-metrics";
export const KUBELET_JOB = "kubelet";
export const CONTROLLER_MANAGER_JOB = "kube-controller-manager";
/** The supervisor, and whatever has no counterpart in Kubernetes. */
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

/** One page that a component can be asked for. */
export interface Source {
  readonly component: string;
  readonly job: string;
  readonly topic: "metrics" | "object-metrics";
  /** Added to each of its samples. */
  readonly labels: Readonly<Record<string, string>>;
  /** Which of the page's metrics are wanted. By default, all. */
  readonly includes?: (metric: string) => boolean;
}

export function sourcesOf(component: string): Source[] {
  const [group, node] = [groupOf(component), nodeOf(component)];
  const labels = { component, ...(node && { node }) };
  const own: Source = { component, job: JOB_OF_GROUP[group] ?? OWN_JOB, topic: "metrics", labels };
  if (group === "api-server") return [own, { ...own, job: STATE_JOB, topic: "object-metrics" }];
  if (group === "container-runtime") return [own, { ...own, job: KUBELET_JOB, topic: "object-metrics" }];
  return [own];
}
