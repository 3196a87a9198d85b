// Volumes that outlive their pod: a path on the node, or whatever a claim is bound to.
import { isTerminating, keyFor } from "#kube/meta";
import type { PersistentVolume, PersistentVolumeClaim, Pod, Volume, VolumeAttachment } from "#kube/types";
import { attachmentName, claimNameOf, FOLDER_DRIVER, folderOf, claimOwnerError } from "#kube/volumes";
import type { VolumeInit } from "#proto/node";
import { ConfigError } from "./config-lookup.ts";

export interface StorageLookup {
  /** Finds a PersistentVolumeClaim in the pod's namespace. */
  readonly claim: (name: string) => PersistentVolumeClaim | undefined;
  readonly volume: (name: string) => PersistentVolume | undefined;
  readonly attachment: (name: string) => VolumeAttachment | undefined;
}

export type StoredSource = Pick<VolumeInit, "nodePath" | "clusterFolder" | "readOnly"> & {
  readonly isHostPath?: boolean;
};

/**
 * Thrown while a volume waits to be attached. The agent records no event, because the controllers report a long wait.
 */
export class NotAttachedError extends Error {}

/**
 * Finds the volume that a pod's claim is bound to, with the errors of
 * `pkg/kubelet/volumemanager/populator/desired_state_of_world_populator.go`.
 */
function boundVolume(pod: Pod, volume: Volume, name: string, storage: StorageLookup): PersistentVolume {
  const refuse = (why: string): never => {
    throw new ConfigError(`error processing PVC ${keyFor({ ...pod.metadata, name })}: ${why}`);
  };
  const claim =
    storage.claim(name) ??
    refuse(`failed to fetch PVC from API server: persistentvolumeclaims "${name}" not found`);
  const foreign = volume.ephemeral && claimOwnerError(pod, claim);
  if (foreign) refuse(foreign);
  if (isTerminating(claim)) refuse("PVC is being deleted");
  const { volumeName = "" } = claim.spec;
  if (claim.status.phase === "Lost" || !volumeName) refuse("PVC is not bound");
  const bound = storage.volume(volumeName) ?? refuse(`persistentvolumes "${volumeName}" not found`);
  return bound.spec.claimRef?.uid === claim.metadata.uid ? bound : refuse("PVC is not bound");
}

/** Says where a hostPath or a claimed volume is stored. Gives undefined for any other kind of volume. */
export function storedSourceOf(pod: Pod, volume: Volume, storage: StorageLookup): StoredSource | undefined {
  if (volume.hostPath) return { nodePath: volume.hostPath, isHostPath: true };
  const claimName = claimNameOf(pod, volume);
  if (claimName === undefined) return undefined;

  const bound = boundVolume(pod, volume, claimName, storage);
  const { hostPath, local, csi, volumeMode } = bound.spec;
  const readOnly = volume.persistentVolumeClaim?.readOnly || csi?.readOnly;
  if (volumeMode === "Block") throw new ConfigError("kubedrill does not support block volumes");
  if (hostPath) return { nodePath: hostPath, readOnly, isHostPath: true };
  // The folder is created if it is missing, because nobody can log in to a node to make it first.
  if (local) return { nodePath: { path: local.path, type: "DirectoryOrCreate" }, readOnly };
  const folder = folderOf(bound);
  if (!folder) {
    const supported = `hostPath, local, or csi with the driver ${FOLDER_DRIVER} and a plain name as its handle`;
    throw new ConfigError(`kubedrill cannot mount "${bound.metadata.name}": it must be ${supported}`);
  }
  const attachment = storage.attachment(attachmentName(folder, pod.spec.nodeName ?? ""));
  if (!attachment?.status.attached) throw new NotAttachedError();
  return { clusterFolder: folder, readOnly };
}
