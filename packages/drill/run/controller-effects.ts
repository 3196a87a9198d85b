// Whether the controllers have acted on a change to an object.
import { ignoreNotFound } from "#kube/api-error";
import { controllerOf, isTerminating } from "#kube/meta";
import { isPodActive, isPodReady } from "#kube/pods";
import * as resources from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import { tolerates, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { Deployment, Job, KubeObject, Node, Pod, ReplicaSet } from "#kube/types";
import type { Ref } from "../objects/names.ts";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { RunContext } from "./run-context.ts";
import { falseIfRefused, waitAllowingForHost } from "./waiting.ts";

export const EFFECT_LIMIT_MS = 30_000;
const OWNERS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];
const ACTED_ON = [...OWNERS, "PodDisruptionBudget", "Job", "Node"];

const isObserved = ({
  metadata,
  status,
}: Pick<Deployment, "metadata"> & { status: { observedGeneration?: number } }): boolean =>
  (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);

/** A status may count fewer pods than are ready, which no check could pass on, but not more. */
function countsNoMoreThanAreReady(owner: Deployment, pods: readonly Pod[]): boolean {
  const { readyReplicas = 0, numberReady = 0 } = owner.status as {
    readyReplicas?: number;
    numberReady?: number;
  };
  const countsTerminating = owner.kind === "StatefulSet" || owner.kind === "DaemonSet";
  const ready = pods.filter(
    (pod) =>
      pod.metadata.namespace === owner.metadata.namespace &&
      matchesSelector(owner.spec.selector, pod.metadata.labels) &&
      isPodReady(pod) &&
      (countsTerminating || !isTerminating(pod)),
  );
  return readyReplicas + numberReady <= ready.length;
}

function nodeIsActedOn(
  { metadata, spec: { taints = [], unschedulable = false } }: Node,
  pods: readonly Pod[],
): boolean {
  const evicting = taints.filter(({ effect }) => effect === "NoExecute");
  return (
    taints.some(({ key }) => key === UNSCHEDULABLE_TAINT) === unschedulable &&
    !pods.some(
      (pod) =>
        pod.spec.nodeName === metadata.name &&
        isPodActive(pod) &&
        evicting.some((taint) => !tolerates(pod.spec.tolerations, taint)),
    )
  );
}

export function isActedOn(object: KubeObject, sets: readonly ReplicaSet[], pods: readonly Pod[]): boolean {
  if (object.kind === "Node") return nodeIsActedOn(object as Node, pods);
  if (object.kind === "Job") {
    const { status, spec } = object as Job;
    return Boolean(status.startTime ?? status.conditions?.length ?? spec.managedBy);
  }
  const owner = object as Deployment;
  return (
    isObserved(owner) &&
    sets.every((set) => controllerOf(set)?.uid !== owner.metadata.uid || isObserved(set)) &&
    (!OWNERS.includes(object.kind ?? "") || countsNoMoreThanAreReady(owner, pods))
  );
}

/** Gives false if they could have acted, and were not seen to. */
export async function untilActedOn(
  refs: readonly Ref[],
  context: RunContext,
  recorder: RunRecorder,
): Promise<boolean> {
  const { api } = context;
  let left = refs.filter(({ resource }) => ACTED_ON.includes(resource.kind));
  const namespace = left.every((ref) => ref.namespace === left[0]?.namespace)
    ? left[0]?.namespace
    : undefined;
  let lastScales: string | undefined;
  const haveActed = async (): Promise<boolean> => {
    await recorder.readStatus();
    if (!recorder.isApiUp || !recorder.works("controllers")) return true;
    const objects = await Promise.all(left.map((ref) => api.get(ref.resource, ref).catch(ignoreNotFound)));
    const [sets, pods] = [
      await api.list(resources.replicaSets, namespace),
      await api.list(resources.pods, namespace),
    ];
    // A Deployment takes several passes to begin a rollout, so its ReplicaSets must also have stood still.
    const scales = sets.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`).join();
    const areStill = scales === lastScales;
    lastScales = scales;
    left = left.filter((ref, at) => {
      const object = objects[at];
      return object && !(isActedOn(object, sets, pods) && (areStill || ref.resource.kind !== "Deployment"));
    });
    return left.length === 0;
  };
  return (
    left.length === 0 ||
    waitAllowingForHost(() => haveActed().catch(falseIfRefused), EFFECT_LIMIT_MS, context)
  );
}
