// Upstream: plugin/pkg/admission/storage/persistentvolume/resize/admission.go.
import { compareQuantities } from "#kube/quantity";
import { persistentVolumeClaims, storageClasses } from "#kube/resources";
import type { PersistentVolumeClaim } from "#kube/types";
import { classOf, requestedSize } from "#kube/volumes";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

/** Lets a claim grow only if its StorageClass allows volume expansion. */
export const persistentVolumeClaimResize: AdmissionPlugin<ObjectAttributes<PersistentVolumeClaim>> = {
  name: "PersistentVolumeClaimResize",
  handles: (attributes) => isWriteOf(attributes, persistentVolumeClaims, "UPDATE"),
  validate(attributes) {
    const { object: claim, oldObject: old, context } = attributes;
    if (!old || compareQuantities(requestedSize(claim), requestedSize(old)) <= 0) return;
    if (context.get(storageClasses, undefined, classOf(old) ?? "")?.allowVolumeExpansion) return;
    throw refusal(
      attributes,
      "only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize",
    );
  },
};
