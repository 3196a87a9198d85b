// Upstream: pkg/apis/core/validation/validation.go and pkg/apis/core/v1/defaults.go.
import { sameJson } from "#kube/meta";
import type { PersistentVolume, PersistentVolumeSpec } from "#kube/types";
import { folderOf } from "#kube/volumes";
import { forbidden, required, unsupported } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { storedPartWarning } from "../no-effect.ts";
import { table, text, UNSET, wide } from "../printing.ts";
import { roundUpResources } from "../quantities.ts";
import { formatted, immutable, oneOf, type Errors } from "../validation/fields.ts";
import { dnsSubdomain } from "../validation/formats.ts";
import { checkNodeSelector } from "../validation/node-selector.ts";
import { accessModesText, checkAccessModes, checkSize } from "./claim.ts";
import { setVolumeSourceDefaults } from "./defaults.ts";
import { checkHostPath } from "./host-path.ts";

const SETTINGS: readonly string[] = [
  "accessModes",
  "capacity",
  "claimRef",
  "mountOptions",
  "nodeAffinity",
  "persistentVolumeReclaimPolicy",
  "storageClassName",
  "volumeAttributesClassName",
  "volumeMode",
] satisfies (keyof PersistentVolumeSpec)[];

/** Returns the volume sources of a spec, which are all its fields but the settings. */
const sourcesOf = (spec: PersistentVolumeSpec): object =>
  Object.fromEntries(Object.entries(spec).filter(([field]) => !SETTINGS.includes(field)));

function* checkSpec(spec: PersistentVolumeSpec): Errors {
  const { accessModes = [], capacity = {}, nodeAffinity } = spec;
  if (accessModes.length === 0) yield required("spec.accessModes");
  yield* checkAccessModes("spec.accessModes", accessModes);
  const measures = Object.keys(capacity);
  if (measures.length === 0) yield required("spec.capacity");
  if (!capacity.storage || measures.length > 1)
    yield unsupported("spec.capacity", spec.capacity, ["storage"]);
  else yield* checkSize("spec.capacity[storage]", capacity.storage);
  const policies = ["Delete", "Recycle", "Retain"];
  yield* oneOf("spec.persistentVolumeReclaimPolicy", spec.persistentVolumeReclaimPolicy, policies);

  if (nodeAffinity?.required) yield* checkNodeSelector("spec.nodeAffinity.required", nodeAffinity.required);
  else if (nodeAffinity)
    yield required("spec.nodeAffinity.required", "must specify required node constraints");
  if (spec.hostPath) yield* checkHostPath("spec.hostPath", spec.hostPath);
  if (spec.local) yield* checkHostPath("spec.local", spec.local);
  if (spec.local && !nodeAffinity) yield required("spec.nodeAffinity", "Local volume requires node affinity");
  const [source, ...extra] = Object.keys(sourcesOf(spec));
  if (!source) yield required("spec", "must specify a volume type");
  for (const other of extra) yield forbidden(`spec.${other}`, "may not specify more than 1 volume type");
  yield* formatted("spec.storageClassName", spec.storageClassName, dnsSubdomain);
  yield* oneOf("spec.volumeMode", spec.volumeMode, ["Block", "Filesystem"]);
}

function* checkUpdate(spec: PersistentVolumeSpec, old: PersistentVolumeSpec): Errors {
  if (!sameJson(sourcesOf(spec), sourcesOf(old))) {
    yield forbidden("spec.persistentvolumesource", "spec.persistentvolumesource is immutable after creation");
  }
  yield* immutable("volumeMode", spec.volumeMode, old.volumeMode);
  if (old.nodeAffinity) yield* immutable("nodeAffinity", spec.nodeAffinity, old.nodeAffinity);
}

export const volumeRules: KindRules<PersistentVolume> = {
  returnsDeletedObject: true,
  setDefaults({ spec, status }) {
    spec.persistentVolumeReclaimPolicy ||= "Retain";
    spec.volumeMode ??= "Filesystem";
    status.phase ||= "Pending";
    roundUpResources(spec.capacity);
    setVolumeSourceDefaults(spec);
  },
  prepare(volume, old, { now }) {
    if (!old) volume.status = { phase: "Pending" };
    if (volume.status.phase !== old?.status.phase) volume.status.lastPhaseTransitionTime = now.timestamp;
  },
  validate: ({ spec }, old) => [...checkSpec(spec), ...(old ? checkUpdate(spec, old.spec) : [])],
  warnings(volume) {
    const { spec } = volume;
    if (spec.hostPath || spec.local || folderOf(volume))
      return spec.mountOptions?.length ? [storedPartWarning("mountOptions", "spec.mountOptions")] : [];
    return [storedPartWarning("volumeSource", `spec.${Object.keys(sourcesOf(spec)).join()}`)];
  },
  columns: table(
    text("Capacity", ({ spec }) => spec.capacity?.storage ?? "0"),
    text("Access Modes", ({ spec }) => accessModesText(spec.accessModes)),
    text("Reclaim Policy", ({ spec }) => spec.persistentVolumeReclaimPolicy ?? ""),
    text("Status", ({ metadata, status }) =>
      metadata.deletionTimestamp ? "Terminating" : (status.phase ?? ""),
    ),
    text("Claim", ({ spec: { claimRef } }) => (claimRef ? `${claimRef.namespace}/${claimRef.name}` : "")),
    text("StorageClass", ({ spec }) => spec.storageClassName ?? ""),
    text("VolumeAttributesClass", ({ spec }) => spec.volumeAttributesClassName ?? UNSET),
    text("Reason", ({ status }) => status.reason ?? ""),
    wide("VolumeMode", ({ spec }) => spec.volumeMode ?? UNSET),
  ),
};
