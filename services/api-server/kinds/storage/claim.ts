// Upstream: pkg/apis/core/validation/validation.go.
import { compareQuantities } from "#kube/quantity";
import type { PersistentVolumeClaim, PersistentVolumeClaimSpec } from "#kube/types";
import { classOf, requestedSize } from "#kube/volumes";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { storedPartWarning } from "../no-effect.ts";
import { table, text, UNSET, wide } from "../printing.ts";
import { isWholeQuantity, nanosOf } from "../quantities.ts";
import { formatted, oneOf, sameExcept, type Errors } from "../validation/fields.ts";
import { dnsSubdomain } from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import { setClaimDefaults } from "./defaults.ts";

const ACCESS_MODES = {
  ReadWriteOnce: "RWO",
  ReadOnlyMany: "ROX",
  ReadWriteMany: "RWX",
  ReadWriteOncePod: "RWOP",
};

export const accessModesText = (modes: readonly string[] = []): string =>
  Object.entries(ACCESS_MODES)
    .flatMap(([mode, short]) => (modes.includes(mode) ? [short] : []))
    .join(",");

export function* checkAccessModes(path: string, modes: readonly string[]): Errors {
  for (const mode of modes) yield* oneOf(path, mode, Object.keys(ACCESS_MODES).sort());
  if (
    modes.includes("ReadWriteOncePod") &&
    modes.some((mode) => mode !== "ReadWriteOncePod" && Object.hasOwn(ACCESS_MODES, mode))
  ) {
    yield forbidden(path, "may not use ReadWriteOncePod with other access modes");
  }
}

export const checkSize = (path: string, size: string): Errors =>
  nanosOf(size) > 0n ? [] : [invalid(path, size, "must be greater than zero")];

export function* checkClaimSpec(path: string, spec: PersistentVolumeClaimSpec): Errors {
  const { accessModes = [], resources } = spec;
  if (accessModes.length === 0) yield required(`${path}.accessModes`, "at least 1 access mode is required");
  yield* checkSelector(`${path}.selector`, spec.selector);
  yield* checkAccessModes(`${path}.accessModes`, accessModes);
  const size = resources?.requests?.storage;
  const sizePath = `${path}.resources[storage]`;
  yield* size === undefined ? [required(sizePath)] : checkSize(sizePath, size);
  yield* formatted(`${path}.storageClassName`, spec.storageClassName || undefined, dnsSubdomain);
  yield* oneOf(`${path}.volumeMode`, spec.volumeMode, ["Block", "Filesystem"]);
}

function* checkUpdate(claim: PersistentVolumeClaim, old: PersistentVolumeClaim): Errors {
  const mayChange: (keyof PersistentVolumeClaimSpec)[] = [];
  if (!old.spec.volumeName) mayChange.push("volumeName");
  if (old.spec.storageClassName === undefined) mayChange.push("storageClassName");
  if (old.status.phase === "Bound") mayChange.push("resources", "volumeAttributesClassName");
  if (!sameExcept(claim.spec, old.spec, mayChange)) {
    const exceptions = "resources.requests and volumeAttributesClassName for bound claims";
    yield forbidden("spec", `spec is immutable after creation except ${exceptions}`);
  }
  const isSmaller = compareQuantities(requestedSize(claim), requestedSize(old)) < 0;
  if (isSmaller && compareQuantities(requestedSize(claim), old.status.capacity?.storage ?? "0") <= 0) {
    yield forbidden("spec.resources.requests.storage", "field can not be less than status.capacity");
  }
}

const whenBound = (cell: (claim: PersistentVolumeClaim) => string) => (claim: PersistentVolumeClaim) =>
  claim.spec.volumeName ? cell(claim) : "";

export function claimSpecWarnings(path: string, spec: PersistentVolumeClaim["spec"] | undefined): string[] {
  const size = spec?.resources?.requests?.storage ?? "0";
  const fractional = `${path}.resources.requests[storage]: fractional byte value "${size}" is invalid, must be an integer`;
  return [
    ...(isWholeQuantity(size) ? [] : [fractional]),
    ...(spec?.volumeAttributesClassName
      ? [storedPartWarning("volumeAttributesClass", `${path}.volumeAttributesClassName`)]
      : []),
  ];
}

export const claimRules: KindRules<PersistentVolumeClaim> = {
  returnsDeletedObject: true,
  setDefaults: setClaimDefaults,
  prepare(claim, old) {
    if (!old) claim.status = { phase: "Pending" };
  },
  validate(claim, old, { subresource }) {
    if (subresource === "status") return [];
    return [...checkClaimSpec("spec", claim.spec), ...(old ? checkUpdate(claim, old) : [])];
  },
  warnings: ({ spec }) => claimSpecWarnings("spec", spec),
  columns: table(
    text("Status", ({ metadata, status }) =>
      metadata.deletionTimestamp ? "Terminating" : (status.phase ?? ""),
    ),
    text("Volume", ({ spec }) => spec.volumeName ?? ""),
    text(
      "Capacity",
      whenBound(({ status }) => status.capacity?.storage ?? "0"),
    ),
    text(
      "Access Modes",
      whenBound(({ status }) => accessModesText(status.accessModes)),
    ),
    text("StorageClass", (claim) => classOf(claim) ?? ""),
    text("VolumeAttributesClass", ({ spec }) => spec.volumeAttributesClassName ?? UNSET),
    wide("VolumeMode", ({ spec }) => spec.volumeMode ?? UNSET),
  ),
};
