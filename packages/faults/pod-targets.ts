// Which pods a fault's target means.
import { controllerOf } from "#kube/meta";
import { hasLabels } from "#kube/selectors";
import type { Labels, ObjectMeta } from "#kube/types";
import { TEMPLATE_HASH_LABEL } from "#kube/well-known";
import { formatTarget, type ObjectTarget } from "./targets.ts";

/** The part of a pod's metadata by which targets find it. */
export interface PodIdentity {
  readonly namespace: string;
  readonly name: string;
  readonly labels: Labels;
  /** The pod's workload, as `Kind/name`. */
  readonly owner?: string;
}

/** A Deployment names each of its ReplicaSets after itself and the hash that the pods have as a label. */
export function identityOf(metadata: ObjectMeta): PodIdentity {
  const { namespace = "", name = "", labels = {} } = metadata;
  const controller = controllerOf({ metadata });
  const suffix = `-${labels[TEMPLATE_HASH_LABEL]}`;
  const isOfDeployment = controller?.kind === "ReplicaSet" && controller.name.endsWith(suffix);
  const owner = isOfDeployment
    ? `Deployment/${controller.name.slice(0, -suffix.length)}`
    : controller && `${controller.kind}/${controller.name}`;
  return { namespace, name, labels, owner };
}

/**
 * Whether a target means this pod. `selector` is that of a Service. A workload means the pods that it owns, since its
 * selector may also match those of another, such as its canary.
 */
export function targetMeans(target: ObjectTarget, pod: PodIdentity, selector: Labels = {}): boolean {
  if (target.namespace !== pod.namespace) return false;
  if (target.kind === "Pod") return target.name === pod.name;
  if (target.kind === "Service") return Object.keys(selector).length > 0 && hasLabels(selector, pod.labels);
  return pod.owner === `${target.kind}/${target.name}`;
}

export const targetOfPod = ({ namespace, name }: Pick<PodIdentity, "namespace" | "name">): string =>
  formatTarget({ kind: "Pod", namespace, name });
