// Upstream: plugin/pkg/admission/storage/storageclass/setdefault/admission.go.
import { persistentVolumeClaims, storageClasses } from "#kube/resources";
import type { PersistentVolumeClaim } from "#kube/types";
import { classOf, defaultClassOf } from "#kube/volumes";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

/** Gives the default StorageClass to a new claim that names none. An empty name asks for no class, and stays. */
export const defaultStorageClass: AdmissionPlugin<ObjectAttributes<PersistentVolumeClaim>> = {
  name: "DefaultStorageClass",
  handles: (attributes) => isWriteOf(attributes, persistentVolumeClaims, "CREATE"),
  mutate({ object: claim, context }) {
    if (classOf(claim) !== undefined) return;
    claim.spec.storageClassName = defaultClassOf(context.list(storageClasses))?.metadata.name;
  },
};
