// Upstream: pkg/apis/storage/validation/validation.go and pkg/apis/storage/v1/defaults.go.
import { sameJson } from "#kube/meta";
import type { StorageClass } from "#kube/types";
import { FOLDER_DRIVER, isDefaultClass, NO_PROVISIONER } from "#kube/volumes";
import { forbidden } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { storedPartWarning } from "../no-effect.ts";
import { ageColumn, nameColumn, text } from "../printing.ts";
import { immutable, oneOf, requiredFormat, type Errors } from "../validation/fields.ts";
import { qualifiedName } from "../validation/formats.ts";

function* checkClass(object: StorageClass, old: StorageClass | undefined): Errors {
  yield* requiredFormat("provisioner", object.provisioner, (name) => qualifiedName(name.toLowerCase()));
  yield* oneOf("reclaimPolicy", object.reclaimPolicy, ["Delete", "Retain"]);
  yield* oneOf("volumeBindingMode", object.volumeBindingMode, ["Immediate", "WaitForFirstConsumer"]);
  if (!old) return;
  for (const field of ["parameters", "provisioner", "reclaimPolicy"] as const) {
    if (!sameJson(object[field], old[field])) yield forbidden(field, `updates to ${field} are forbidden.`);
  }
  yield* immutable("volumeBindingMode", object.volumeBindingMode, old.volumeBindingMode);
}

export const storageClassRules: KindRules<StorageClass> = {
  returnsDeletedObject: true,
  setDefaults(object) {
    object.reclaimPolicy ??= "Delete";
    object.volumeBindingMode ??= "Immediate";
  },
  validate: (object, old) => [...checkClass(object, old)],
  warnings({ provisioner, mountOptions }) {
    if (provisioner !== FOLDER_DRIVER && provisioner !== NO_PROVISIONER)
      return [storedPartWarning("provisioner", `the provisioner ${provisioner}`)];
    return mountOptions?.length ? [storedPartWarning("mountOptions", "mountOptions")] : [];
  },
  columns: [
    { ...nameColumn, cell: (object) => object.metadata.name + (isDefaultClass(object) ? " (default)" : "") },
    text("Provisioner", (object) => object.provisioner),
    text("ReclaimPolicy", (object) => object.reclaimPolicy ?? ""),
    text("VolumeBindingMode", (object) => object.volumeBindingMode ?? ""),
    text("AllowVolumeExpansion", (object) => object.allowVolumeExpansion ?? false),
    ageColumn,
  ],
};
