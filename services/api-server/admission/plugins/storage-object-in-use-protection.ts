// Upstream: plugin/pkg/admission/storage/storageobjectinuseprotection/admission.go.
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import { CLAIM_PROTECTION, VOLUME_PROTECTION } from "#kube/volumes";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

/** Gives a new claim or volume the finalizer that keeps it while it is in use. */
export const storageObjectInUseProtection: AdmissionPlugin<ObjectAttributes> = {
  name: "StorageObjectInUseProtection",
  handles: (attributes) =>
    isWriteOf(attributes, persistentVolumeClaims, "CREATE") ||
    isWriteOf(attributes, persistentVolumes, "CREATE"),
  mutate({ resource, object: { metadata } }) {
    const finalizer = resource.id === persistentVolumes.id ? VOLUME_PROTECTION : CLAIM_PROTECTION;
    metadata.finalizers = [...new Set([...(metadata.finalizers ?? []), finalizer])];
  },
};
