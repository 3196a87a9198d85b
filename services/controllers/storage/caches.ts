import type { Informer } from "#component/informer";
import type { Index } from "#component/object-cache";
import {
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  storageClasses,
  volumeAttachments,
} from "#kube/resources";
import type {
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  StorageClass,
  VolumeAttachment,
} from "#kube/types";
import { claimKeysOf } from "#kube/volumes";
import type { ControllerContext } from "../shared/context.ts";

export interface StorageCaches {
  readonly claims: Informer<PersistentVolumeClaim>;
  readonly volumes: Informer<PersistentVolume>;
  readonly classes: Informer<StorageClass>;
  readonly attachments: Informer<VolumeAttachment>;
  readonly nodes: Informer<Node>;
  readonly pods: Informer<Pod>;
  /** The pods that use each claim, by claim key. */
  readonly usersOf: Index<Pod>;
}

export async function storageCaches({ informers }: ControllerContext): Promise<StorageCaches> {
  const caches = {
    claims: informers.of(persistentVolumeClaims),
    volumes: informers.of(persistentVolumes),
    classes: informers.of(storageClasses),
    attachments: informers.of(volumeAttachments),
    nodes: informers.of(nodes),
    pods: informers.of(pods),
  };
  await Promise.all(Object.values(caches).map(({ synced }) => synced));
  return { ...caches, usersOf: caches.pods.index(claimKeysOf) };
}
