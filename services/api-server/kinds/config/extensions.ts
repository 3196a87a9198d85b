// The kinds that would extend a cluster. They are stored, but not acted on.
// Upstream: pkg/apis/storage/v1/defaults.go.
import type { CSIDriver } from "#kube/types";
import type { KindRules } from "../kind-rules.ts";
import { flag, table, text } from "../printing.ts";

export const csiDriverRules: KindRules<CSIDriver> = {
  noEffect: "no driver is called",
  setDefaults({ spec }) {
    spec.attachRequired ??= true;
    spec.podInfoOnMount ??= false;
    spec.storageCapacity ??= false;
    spec.requiresRepublish ??= false;
    spec.seLinuxMount ??= false;
    spec.fsGroupPolicy ??= "ReadWriteOnceWithFSType";
    spec.volumeLifecycleModes ??= ["Persistent"];
  },
  columns: table(
    flag("AttachRequired", ({ spec }) => spec.attachRequired ?? true),
    flag("PodInfoOnMount", ({ spec }) => spec.podInfoOnMount ?? false),
    flag("StorageCapacity", ({ spec }) => spec.storageCapacity ?? false),
    text(
      "TokenRequests",
      ({ spec }) => spec.tokenRequests?.map(({ audience }) => audience).join(",") ?? "<unset>",
    ),
    flag("RequiresRepublish", ({ spec }) => spec.requiresRepublish ?? false),
    text("Modes", ({ spec }) => spec.volumeLifecycleModes?.join(",") ?? ""),
  ),
};

export const csiRules: KindRules = { noEffect: "no driver is called" };
export const ipAddressRules: KindRules = { noEffect: "it reserves no address" };
export const deviceRules: KindRules = { noEffect: "devices are not allocated" };
export const flowControlRules: KindRules = { noEffect: "API requests are not throttled" };
export const serviceCidrRules: KindRules = { noEffect: "the range of Service addresses is fixed" };
export const signingRequestRules: KindRules = { noEffect: "no certificate is issued" };
export const volumeAttributesClassRules: KindRules = { noEffect: "volumes are not modified" };
