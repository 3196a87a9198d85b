import type { Informers } from "#component/informers";
import { keyOf } from "#kube/meta";
import { persistentVolumeClaims, persistentVolumes, storageClasses } from "#kube/resources";
import type { PersistentVolume, PersistentVolumeClaim, StorageClass } from "#kube/types";
import { claimKeyOf, classOf } from "#kube/volumes";

export interface StorageLookups {
  readonly claim: (key: string) => PersistentVolumeClaim | undefined;
  readonly volume: (name: string) => PersistentVolume | undefined;
  readonly classOf: (claim: PersistentVolumeClaim) => StorageClass | undefined;
  /** The volumes that are free, or kept for this claim. */
  readonly openTo: (claim: PersistentVolumeClaim) => readonly PersistentVolume[];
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
    openTo: (claim) => [...volumesNaming(keyOf(claim)), ...volumesNaming("")],
  };
}

/** How a claim that waited for its pod is to be met: by this volume, or else by a new one near the node. */
export interface ClaimChoice {
  readonly claim: PersistentVolumeClaim;
  readonly nodeName: string;
  readonly volume?: PersistentVolume;
}

/** Choices that are being written. They count at once, so that the next pod need not wait for them. */
export class ClaimChoices {
  private readonly byClaimUid = new Map<string, ClaimChoice>();
  private readonly takers = new Map<string, string>();

  of({ metadata }: PersistentVolumeClaim): ClaimChoice | undefined {
    return this.byClaimUid.get(metadata.uid);
  }

  isOpen(volume: PersistentVolume, { metadata: { uid } }: PersistentVolumeClaim): boolean {
    return (this.takers.get(volume.metadata.name) ?? uid) === uid;
  }

  /** Gives the function that forgets the choice. */
  assume(choice: ClaimChoice): () => void {
    const { claim, volume } = choice;
    this.byClaimUid.set(claim.metadata.uid, choice);
    if (volume) this.takers.set(volume.metadata.name, claim.metadata.uid);
    return () => {
      this.byClaimUid.delete(claim.metadata.uid);
      if (volume) this.takers.delete(volume.metadata.name);
    };
  }
}
