import { isTerminating, keyFor } from "#kube/meta";
import { compareQuantities } from "#kube/quantity";
import type { Node, PersistentVolume, PersistentVolumeClaim } from "#kube/types";
import {
  allowsNode,
  claimNameOf,
  isBound,
  isReachableFrom,
  NO_PROVISIONER,
  notOwnedBy,
  requestedSize,
  SELECTED_NODE,
  volumesFor,
  waitsForConsumer,
} from "#kube/volumes";
import type { ClusterState } from "../state/cluster-state.ts";
import type { PodInfo } from "../state/pod-info.ts";
import type { ClaimChoice } from "../state/storage.ts";
import { labelsOf, nodeChanged, type FilterPlugin, type Veto } from "./plugin.ts";

const OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity";
const NO_VOLUME = "node(s) didn't find available persistent volumes to bind";
const VOLUME_MISSING = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)";

export const claimsOf = ({ claimKeys }: PodInfo, state: ClusterState): PersistentVolumeClaim[] =>
  [...new Set(claimKeys)].flatMap((key) => state.lookups.storage.claim(key) ?? []);

/** What keeps one of the pod's claims from being used anywhere. */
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
    if (volume.ephemeral && notOwnedBy(pod, claim)) return notOwnedBy(pod, claim);
  }
  return undefined;
}

/** Gives, for a node, how each of the pod's unbound claims would be met there; undefined if one cannot be. */
export function claimChooser(pod: PodInfo, state: ClusterState): (node: Node) => ClaimChoice[] | undefined {
  const { storage } = state.lookups;
  const waiting = claimsOf(pod, state)
    .filter((claim) => !isBound(claim))
    .sort((a, b) => compareQuantities(requestedSize(a), requestedSize(b)))
    .map((claim) => {
      const assumed = state.claimChoices.of(claim);
      const selected = assumed?.volume ? undefined : assumed?.nodeName;
      const open = storage.openTo(claim).filter((volume) => state.claimChoices.isOpen(volume, claim));
      return {
        claim,
        storageClass: storage.classOf(claim),
        selectedNode: selected ?? claim.metadata.annotations?.[SELECTED_NODE],
        volumes: assumed?.volume ? [assumed.volume] : volumesFor(claim, open),
        isDecided: assumed?.volume !== undefined,
      };
    });

  return (node) => {
    const nodeName = node.metadata.name;
    const choices: ClaimChoice[] = [];
    const isUsable = (volume: PersistentVolume): boolean =>
      isReachableFrom(volume, node) && !choices.some((choice) => choice.volume === volume);
    for (const { claim, storageClass, selectedNode, volumes, isDecided } of waiting) {
      if ((selectedNode ?? nodeName) !== nodeName) return undefined;
      const volume = selectedNode ? undefined : volumes.find(isUsable);
      const isTied = isDecided || volumes[0]?.spec.claimRef !== undefined;
      const provisions =
        storageClass && storageClass.provisioner !== NO_PROVISIONER && allowsNode(storageClass, node);
      if (!volume && !selectedNode && (isTied || !provisions)) return undefined;
      choices.push({ claim, nodeName, volume });
    }
    return choices;
  };
}

function vetoOf(pod: PodInfo, state: ClusterState): Veto | undefined {
  const unusable = unusableClaim(pod, state);
  if (unusable) return { veto: unusable };
  const awaitsController = (claim: PersistentVolumeClaim): boolean =>
    !isBound(claim) &&
    (Boolean(claim.spec.volumeName) || !waitsForConsumer(state.lookups.storage.classOf(claim)));
  const isHeldUp = claimsOf(pod, state).some(awaitsController);
  return isHeldUp ? { veto: "pod has unbound immediate PersistentVolumeClaims" } : undefined;
}

export const boundVolumesOf = (pod: PodInfo, state: ClusterState): (PersistentVolume | undefined)[] =>
  claimsOf(pod, state)
    .filter(isBound)
    .map(({ spec }) => state.lookups.storage.volume(spec.volumeName ?? ""));

export const retriesOnStorage: FilterPlugin["retries"] = (change) => {
  if (change.type !== "storage") return nodeChanged(change, labelsOf);
  const { claimKey } = change;
  return claimKey === undefined || (({ claimKeys }) => claimKeys.includes(claimKey));
};

export const volumeBinding: FilterPlugin = {
  name: "VolumeBinding",
  prepare(pod, state) {
    if (pod.claimKeys.length === 0) return undefined;
    const veto = vetoOf(pod, state);
    if (veto) return veto;
    const bound = boundVolumesOf(pod, state);
    const choose = claimChooser(pod, state);
    return {
      check({ node }) {
        const reasons = [
          bound.some((volume) => volume && !isReachableFrom(volume, node)) && OUT_OF_REACH,
          !choose(node) && NO_VOLUME,
          bound.includes(undefined) && VOLUME_MISSING,
        ].filter((reason) => reason !== false);
        return reasons.length > 0 ? { reasons, resolvable: false } : undefined;
      },
    };
  },
  retries: retriesOnStorage,
};
