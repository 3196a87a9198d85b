import type { Informers } from "#component/informers";
import { keyOf } from "#kube/meta";
import { persistentVolumeClaims, persistentVolumes, storageClasses } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim, StorageClass } from "#kube/types";
import { claimKeyOf, classOf } from "#kube/volumes";

export interface StorageLookups {
  readonly claim: (key: string) => PersistentVolumeClaim | undefined;
  readonly volume: (name: string) => PersistentVolume | undefined;
  readonly classOf: (claim: PersistentVolumeClaim) => StorageClass | undefined;
  /** The volumes that are unclaimed, or reserved for this claim. */
  readonly volumesAvailableTo: (claim: PersistentVolumeClaim) => readonly PersistentVolume[];
}

export function storageLookups(informers: Pick<Informers, "of">): StorageLookups {
  const claims = informers.of(persistentVolumeClaims);
  const volumes = informers.of(persistentVolumes);
  const classes = informers.of(storageClasses);
  const volumesNaming = volumes.index((volume) => claimKeyOf(volume) ?? "");
  return {
    claim: (key) => claims.get(key),
    volume: (name) => volumes.get(name),
    classOf: (claim) => classes.get(classOf(claim) ?? ""),
    volumesAvailableTo: (claim) => [...volumesNaming(keyOf(claim)), ...volumesNaming("")],
  };
}

/**
 * The scheduler's choice for a WaitForFirstConsumer claim: an existing volume or, without one, a new volume for
 * the node.
 */
export interface ClaimBinding {
  readonly claim: PersistentVolumeClaim;
  readonly nodeName: string;
  readonly volume?: PersistentVolume;
}

/** The claim bindings that are still being written. They count at once, so that the next pod need not wait for them. */
export class AssumedClaimBindings {
  private readonly byClaimUid = new Map<string, ClaimBinding>();
  private readonly claimUidByVolume = new Map<string, string>();

  of({ metadata }: PersistentVolumeClaim): ClaimBinding | undefined {
    return this.byClaimUid.get(metadata.uid);
  }

  isAvailable(volume: PersistentVolume, { metadata: { uid } }: PersistentVolumeClaim): boolean {
    return (this.claimUidByVolume.get(volume.metadata.name) ?? uid) === uid;
  }

  /** Counts the binding as made. Returns the function that forgets it. */
  assume(claimBinding: ClaimBinding): () => void {
    const { claim, volume } = claimBinding;
    this.byClaimUid.set(claim.metadata.uid, claimBinding);
    if (volume) this.claimUidByVolume.set(volume.metadata.name, claim.metadata.uid);
    return () => {
      this.byClaimUid.delete(claim.metadata.uid);
      if (volume) this.claimUidByVolume.delete(volume.metadata.name);
    };
  }
}
