// Whether the controllers have acted on a change to an object.
import type { Query } from "#driver/kube-api";
import { ignoreNotFound } from "#kube/api-error";
import { controllerOf, isTerminating } from "#kube/meta";
import { isPodActive, isPodReady } from "#kube/pods";
import * as resources from "#kube/resources";
import { formatSelector, matchesSelector } from "#kube/selectors";
import { tolerates, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { Deployment, Job, KubeObject, Node, Pod, ReplicaSet } from "#kube/types";
import type { RunRecorder } from "#record/recorder/run-recorder";
import type { Ref } from "../objects/names.ts";
import type { RunContext } from "./run-context.ts";
import { falseIfRefused, waitAllowingForHost } from "./waiting.ts";

export const EFFECT_TIMEOUT_MS = 30_000;
const OWNER_KINDS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];
const CONTROLLED_KINDS = [...OWNER_KINDS, "PodDisruptionBudget", "Job", "Node"];

const isObserved = ({
  metadata,
  status,
}: Pick<Deployment, "metadata"> & { status: { observedGeneration?: number } }): boolean =>
  (status.observedGeneration ?? 0) >= (metadata.generation ?? 0);

/**
 * Whether a workload's status has caught up with pods that stopped being ready. A count that is too low is harmless, as
 * no check could pass on it.
 */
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
    (!OWNER_KINDS.includes(object.kind ?? "") || countsNoMoreThanAreReady(owner, pods))
  );
}

/** Narrows the lists to what `isActedOn` reads, where there is one object. Most steps change one among many. */
function queriesFor(objects: readonly (KubeObject | undefined)[]): { sets?: Query; pods?: Query } {
  const [object, second] = objects.filter((each) => each !== undefined);
  if (!object || second) return {};
  if (object.kind === "Node") return { pods: { fieldSelector: `spec.nodeName=${object.metadata.name}` } };
  if (!OWNER_KINDS.includes(object.kind ?? "")) return {};
  const own = { labelSelector: formatSelector((object as Deployment).spec.selector) };
  return { sets: own, pods: own };
}

/**
 * Waits until the controllers have acted on these objects. Gives false if they were running, and yet were not seen to
 * act.
 */
export async function untilActedOn(
  refs: readonly Ref[],
  context: RunContext,
  recorder: RunRecorder,
): Promise<boolean> {
  const { api } = context;
  let pending = refs.filter(({ resource }) => CONTROLLED_KINDS.includes(resource.kind));
  const namespace = pending.every((ref) => ref.namespace === pending[0]?.namespace)
    ? pending[0]?.namespace
    : undefined;
  let lastScales: string | undefined;
  const haveActed = async (): Promise<boolean> => {
    await recorder.readStatus();
    if (!recorder.isApiUp || !recorder.works("controllers")) return true;
    const objects = await Promise.all(pending.map((ref) => api.get(ref.resource, ref).catch(ignoreNotFound)));
    const queries = queriesFor(objects);
    const { items: sets } = await api.listing(resources.replicaSets, namespace, undefined, queries.sets);
    const { items: pods } = await api.listing(resources.pods, namespace, undefined, queries.pods);
    // A Deployment takes several syncs to begin a rollout, so its ReplicaSets must also be unchanged since the last
    // poll.
    const scales = sets.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`).join();
    const areUnchanged = scales === lastScales;
    lastScales = scales;
    pending = pending.filter((ref, at) => {
      const object = objects[at];
      return (
        object && !(isActedOn(object, sets, pods) && (areUnchanged || ref.resource.kind !== "Deployment"))
      );
    });
    return pending.length === 0;
  };
  return (
    pending.length === 0 ||
    waitAllowingForHost(() => haveActed().catch(falseIfRefused), EFFECT_TIMEOUT_MS, context)
  );
}
