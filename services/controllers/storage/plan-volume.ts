import { warning } from "#component/event-recorder";
import { isTerminating } from "#kube/meta";
import { persistentVolumes } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim, PersistentVolumeStatus } from "#kube/types";
import { BOUND_BY_CONTROLLER, folderOf, VOLUME_PROTECTION } from "#kube/volumes";
import { event, patchMetadata, remove, setStatus, update, type Action } from "../shared/actions.ts";
import type { Decision } from "../shared/context.ts";
import { ERASURE, PROVISIONED_BY } from "./provisioning.ts";

export interface ObservedVolume {
  readonly volume: PersistentVolume;
  /** Absent only if the server, and not just the cache, lacks the claim with that uid. */
  readonly claim?: PersistentVolumeClaim;
}

const isDisposable = ({ spec }: PersistentVolume): boolean => spec.persistentVolumeReclaimPolicy === "Delete";

const needsErasure = (volume: PersistentVolume): boolean =>
  isDisposable(volume) && folderOf(volume) !== undefined;

/** The last step of a volume's deletion: only its folder is left. */
export const isDueForErasure = (volume: PersistentVolume): boolean =>
  needsErasure(volume) &&
  isTerminating(volume) &&
  volume.status.phase === "Released" &&
  volume.metadata.finalizers?.includes(ERASURE) === true;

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
  if (!isDisposable(volume) || isTerminating(volume)) return [];
  // The precondition spares a volume whose policy has just been changed to Retain.
  const preconditions = { resourceVersion: metadata.resourceVersion };
  if (folderOf(volume)) return [remove(persistentVolumes, volume, { preconditions })];
  // Another driver's volume waits for that driver.
  if (spec.csi) return [];
  const message = `error getting deleter volume plugin for volume "${metadata.name}": no deletable volume plugin matched`;
  return fail(volume, "VolumeFailedDelete", message);
}

/** Its claim went to another volume. */
function unbind(volume: PersistentVolume): Action[] {
  const { metadata, spec } = volume;
  if (metadata.annotations?.[PROVISIONED_BY] && isDisposable(volume)) return reclaim(volume);
  const { [BOUND_BY_CONTROLLER]: wasChosen, ...annotations } = metadata.annotations ?? {};
  const claimRef = wasChosen ? undefined : { ...spec.claimRef, uid: undefined };
  const freed = { ...volume, metadata: { ...metadata, annotations }, spec: { ...spec, claimRef } };
  return [update(persistentVolumes, freed)];
}

function followClaim({ volume, claim }: ObservedVolume): Action[] {
  if (!volume.spec.claimRef?.uid) return toPhase(volume, "Available");
  if (!claim) return reclaim(volume);
  if (!claim.spec.volumeName) return [];
  return claim.spec.volumeName === volume.metadata.name ? toPhase(volume, "Bound") : unbind(volume);
}

function settleFinalizers(volume: PersistentVolume): Action[] {
  const { finalizers = [] } = volume.metadata;
  const set = (next: string[]): Action[] => [patchMetadata(persistentVolumes, volume, { finalizers: next })];
  const lacking = (finalizer: string): string[] => finalizers.filter((each) => each !== finalizer);
  const isGoing = isTerminating(volume);
  const isClaimed = volume.spec.claimRef?.uid !== undefined;
  const isUsed = isClaimed && volume.status.phase !== "Released" && volume.status.phase !== "Failed";
  if (isGoing && !isUsed && finalizers.includes(VOLUME_PROTECTION)) return set(lacking(VOLUME_PROTECTION));

  const holdsData = needsErasure(volume) && isClaimed;
  if (finalizers.includes(ERASURE)) return holdsData || !folderOf(volume) ? [] : set(lacking(ERASURE));
  return holdsData && !isGoing ? set([...finalizers, ERASURE]) : [];
}

/** One write a pass, since each needs the version that the last one made. */
export function planVolume(observed: ObservedVolume): Decision {
  const actions = settleFinalizers(observed.volume);
  return { actions: actions.length > 0 ? actions : followClaim(observed) };
}
