// Keeps a PersistentVolume's phase and finalizers, and reclaims it once its claim is gone.
// Upstream: `syncVolume` in pkg/controller/volume/persistentvolume/pv_controller.go.
import { warning } from "#component/event-recorder";
import { ERASURE_FINALIZER, PROVISIONED_BY } from "#kube/folder-volumes";
import { isTerminating } from "#kube/meta";
import { persistentVolumes } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim, PersistentVolumeStatus } from "#kube/types";
import { BOUND_BY_CONTROLLER, folderOf, VOLUME_PROTECTION } from "#kube/volumes";
import { event, patchMetadata, remove, setStatus, update, type Action } from "../shared/actions.ts";
import type { ActionPlan } from "../shared/context.ts";

export interface ObservedVolume {
  readonly volume: PersistentVolume;
  /** The volume's claim. Absent only if the server, and not just the cache, has no claim with that uid. */
  readonly claim?: PersistentVolumeClaim;
}

const hasDeletePolicy = ({ spec }: PersistentVolume): boolean =>
  spec.persistentVolumeReclaimPolicy === "Delete";

const needsErasure = (volume: PersistentVolume): boolean =>
  hasDeletePolicy(volume) && folderOf(volume) !== undefined;

/** Whether the volume has reached the last step of its deletion, in which only its folder is left to erase. */
export const isDueForErasure = (volume: PersistentVolume): boolean =>
  needsErasure(volume) &&
  isTerminating(volume) &&
  volume.status.phase === "Released" &&
  volume.metadata.finalizers?.includes(ERASURE_FINALIZER) === true;

const toPhase = (
  volume: PersistentVolume,
  phase: PersistentVolumeStatus["phase"],
  message?: string,
): Action[] =>
  volume.status.phase === phase
    ? []
    : setStatus(persistentVolumes, volume, { ...volume.status, phase, message });

function fail(volume: PersistentVolume, reason: string, message: string): Action[] {
  return [...toPhase(volume, "Failed", message), event(volume, warning(reason, message))];
}

function reclaim(volume: PersistentVolume): Action[] {
  const { metadata, spec, status } = volume;
  if (status.phase !== "Released") return status.phase === "Failed" ? [] : toPhase(volume, "Released");
  if (spec.persistentVolumeReclaimPolicy === "Recycle")
    return fail(volume, "VolumeFailedRecycle", "kubedrill does not recycle volumes");
  if (!hasDeletePolicy(volume) || isTerminating(volume)) return [];
  // The precondition spares a volume whose policy has just been changed to Retain.
  const preconditions = { resourceVersion: metadata.resourceVersion };
  if (folderOf(volume)) return [remove(persistentVolumes, volume, { preconditions })];
  // Another driver's volume waits for that driver.
  if (spec.csi) return [];
  const message = `error getting deleter volume plugin for volume "${metadata.name}": no deletable volume plugin matched`;
  return fail(volume, "VolumeFailedDelete", message);
}

/** Frees a volume whose claim was bound to another volume. */
function unbind(volume: PersistentVolume): Action[] {
  const { metadata, spec } = volume;
  if (metadata.annotations?.[PROVISIONED_BY] && hasDeletePolicy(volume)) return reclaim(volume);
  const { [BOUND_BY_CONTROLLER]: wasChosen, ...annotations } = metadata.annotations ?? {};
  const claimRef = wasChosen ? undefined : { ...spec.claimRef, uid: undefined };
  const freed = { ...volume, metadata: { ...metadata, annotations }, spec: { ...spec, claimRef } };
  return [update(persistentVolumes, freed)];
}

function syncWithClaim({ volume, claim }: ObservedVolume): Action[] {
  if (!volume.spec.claimRef?.uid) return toPhase(volume, "Available");
  if (!claim) return reclaim(volume);
  if (!claim.spec.volumeName) return [];
  return claim.spec.volumeName === volume.metadata.name ? toPhase(volume, "Bound") : unbind(volume);
}

function syncFinalizers(volume: PersistentVolume): Action[] {
  const { finalizers = [] } = volume.metadata;
  const set = (next: string[]): Action[] => [patchMetadata(persistentVolumes, volume, { finalizers: next })];
  const lacking = (finalizer: string): string[] => finalizers.filter((each) => each !== finalizer);
  const isDeleting = isTerminating(volume);
  const isClaimed = volume.spec.claimRef?.uid !== undefined;
  const isUsed = isClaimed && volume.status.phase !== "Released" && volume.status.phase !== "Failed";
  if (isDeleting && !isUsed && finalizers.includes(VOLUME_PROTECTION)) return set(lacking(VOLUME_PROTECTION));

  const holdsData = needsErasure(volume) && isClaimed;
  if (finalizers.includes(ERASURE_FINALIZER))
    return holdsData || !folderOf(volume) ? [] : set(lacking(ERASURE_FINALIZER));
  return holdsData && !isDeleting ? set([...finalizers, ERASURE_FINALIZER]) : [];
}

/**
 * Plans a volume's next write. There is one write in each pass, since each needs the version that the last one
 * made.
 */
export function planVolume(observed: ObservedVolume): ActionPlan {
  const actions = syncFinalizers(observed.volume);
  return { actions: actions.length > 0 ? actions : syncWithClaim(observed) };
}
