// Upstream: pkg/apis/core/v1/defaults.go.
import type { Mutable, PersistentVolumeClaim, PersistentVolumeClaimSpec } from "#kube/types";
import { roundUpResources } from "../quantities.ts";

const SOURCE_DEFAULTS: Readonly<Record<string, object>> = {
  hostPath: { type: "" },
  azureDisk: { cachingMode: "ReadWrite", fsType: "ext4", kind: "Shared", readOnly: false },
  iscsi: { iscsiInterface: "default" },
  rbd: { keyring: "/etc/ceph/keyring", pool: "rbd", user: "admin" },
  scaleIO: { fsType: "xfs", storageMode: "ThinProvisioned" },
};

/** Sets the defaults of a pod's volume or a PersistentVolume's spec, which name their sources alike. */
export function setVolumeSourceDefaults(sources: Record<string, unknown>): void {
  for (const [name, defaults] of Object.entries(SOURCE_DEFAULTS)) {
    if (sources[name]) sources[name] = { ...defaults, ...sources[name] };
  }
}

export function setClaimSpecDefaults(spec: Mutable<PersistentVolumeClaimSpec>): void {
  spec.volumeMode ??= "Filesystem";
  spec.resources ??= {};
  roundUpResources(spec.resources.limits, spec.resources.requests);
}

export function setClaimDefaults(claim: Mutable<PersistentVolumeClaim>): void {
  setClaimSpecDefaults((claim.spec ??= {}));
  (claim.status ??= {}).phase ||= "Pending";
}
