// Refuses a node on which the pod's claims cannot be bound, or their volumes cannot be reached.
// Upstream: volume_binding.go and binder.go in pkg/scheduler/framework/plugins/volumebinding.
import { isTerminating, keyFor } from "#kube/meta";
import { compareQuantities } from "#kube/quantity";
import type { Node, PersistentVolume, PersistentVolumeClaim } from "#kube/types";
import {
  allowsNode,
  claimNameOf,
  isBound,
  isReachableFrom,
  NO_PROVISIONER,
  claimOwnerError,
  requestedSize,
  SELECTED_NODE,
  volumesFor,
  waitsForConsumer,
} from "#kube/volumes";
import type { ClusterState } from "../state/cluster-state.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { ClaimBinding } from "../state/storage.ts";
import { labelsOf, nodeChanged, type FilterPlugin, type PodRefusal } from "./plugin.ts";

const OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity";
const NO_VOLUME = "node(s) didn't find available persistent volumes to bind";
const VOLUME_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)";

export const claimsOf = ({ claimKeys }: PodInfo, state: ClusterState): PersistentVolumeClaim[] =>
  [...new Set(claimKeys)].flatMap((key) => state.lookups.storage.claim(key) ?? []);

/** The reason why one of the pod's claims cannot be used on any node, if there is one. */
function unusableClaim({ pod }: PodInfo, state: ClusterState): string | undefined {
  for (const volume of pod.spec.volumes ?? []) {
    const name = claimNameOf(pod, volume);
    if (name === undefined) continue;
    const claim = state.lookups.storage.claim(keyFor({ namespace: pod.metadata.namespace, name }));
    const subject = `persistentvolumeclaim "${name}"`;
    if (!claim && volume.ephemeral) return `waiting for ephemeral volume controller to create the ${subject}`;
    if (!claim) return `${subject} not found`;
    if (claim.status.phase === "Lost")
      return `${subject} bound to non-existent persistentvolume "${claim.spec.volumeName}"`;
    if (isTerminating(claim)) return `${subject} is being deleted`;
    if (volume.ephemeral && claimOwnerError(pod, claim)) return claimOwnerError(pod, claim);
  }
  return undefined;
}

/**
 * Builds the function that says how each of the pod's unbound claims would be bound on a node. That function
 * returns undefined if some claim cannot be.
 */
export function claimBindingFinder(
  pod: PodInfo,
  state: ClusterState,
): (node: Node) => ClaimBinding[] | undefined {
  const { storage } = state.lookups;
  const waiting = claimsOf(pod, state)
    .filter((claim) => !isBound(claim))
    .sort((a, b) => compareQuantities(requestedSize(a), requestedSize(b)))
    .map((claim) => {
      const assumed = state.assumedBindings.of(claim);
      const selected = assumed?.volume ? undefined : assumed?.nodeName;
      const available = storage
        .volumesAvailableTo(claim)
        .filter((volume) => state.assumedBindings.isAvailable(volume, claim));
      return {
        claim,
        storageClass: storage.classOf(claim),
        selectedNode: selected ?? claim.metadata.annotations?.[SELECTED_NODE],
        volumes: assumed?.volume ? [assumed.volume] : volumesFor(claim, available),
        isDecided: assumed?.volume !== undefined,
      };
    });

  return (node) => {
    const nodeName = node.metadata.name;
    const claimBindings: ClaimBinding[] = [];
    const isUsable = (volume: PersistentVolume): boolean =>
      isReachableFrom(volume, node) && !claimBindings.some((claimBinding) => claimBinding.volume === volume);
    for (const { claim, storageClass, selectedNode, volumes, isDecided } of waiting) {
      if ((selectedNode ?? nodeName) !== nodeName) return undefined;
      const volume = selectedNode ? undefined : volumes.find(isUsable);
      const hasFixedVolume = isDecided || volumes[0]?.spec.claimRef !== undefined;
      const provisions =
        storageClass && storageClass.provisioner !== NO_PROVISIONER && allowsNode(storageClass, node);
      if (!volume && !selectedNode && (hasFixedVolume || !provisions)) return undefined;
      claimBindings.push({ claim, nodeName, volume });
    }
    return claimBindings;
  };
}

function podRefusalOf(pod: PodInfo, state: ClusterState): PodRefusal | undefined {
  const unusable = unusableClaim(pod, state);
  if (unusable) return { podRefusal: unusable };
  const awaitsController = (claim: PersistentVolumeClaim): boolean =>
    !isBound(claim) &&
    (Boolean(claim.spec.volumeName) || !waitsForConsumer(state.lookups.storage.classOf(claim)));
  const isHeldUp = claimsOf(pod, state).some(awaitsController);
  return isHeldUp ? { podRefusal: "pod has unbound immediate PersistentVolumeClaims" } : undefined;
}

export const boundVolumesOf = (pod: PodInfo, state: ClusterState): (PersistentVolume | undefined)[] =>
  claimsOf(pod, state)
    .filter(isBound)
    .map(({ spec }) => state.lookups.storage.volume(spec.volumeName ?? ""));

export const storageQueueingHint: FilterPlugin["queueingHint"] = (change) => {
  if (change.type !== "storage") return nodeChanged(change, labelsOf);
  const { claimKey } = change;
  return claimKey === undefined || (({ claimKeys }) => claimKeys.includes(claimKey));
};

export const volumeBinding: FilterPlugin = {
  name: "VolumeBinding",
  prepare(pod, state) {
    if (pod.claimKeys.length === 0) return undefined;
    const podRefusal = podRefusalOf(pod, state);
    if (podRefusal) return podRefusal;
    const bound = boundVolumesOf(pod, state);
    const findBindings = claimBindingFinder(pod, state);
    return {
      check({ node }) {
        const reasons = [
          bound.some((volume) => volume && !isReachableFrom(volume, node)) && OUT_OF_REACH,
          !findBindings(node) && NO_VOLUME,
          bound.includes(undefined) && VOLUME_MISSING,
        ].filter((reason) => reason !== false);
        return reasons.length > 0 ? { reasons, resolvable: false } : undefined;
      },
    };
  },
  queueingHint: storageQueueingHint,
};
