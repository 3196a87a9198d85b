// The rules for PersistentVolumeClaims and PersistentVolumes that the scheduler, the controllers and the node agents
// share.
// Upstream: staging/src/k8s.io/component-helpers/storage/volume/pv_helpers.go.
import { createHash } from "node:crypto";
import { controllerOf, isTerminating, keyFor, referenceTo } from "./meta.ts";
import { matchesNodeSelector } from "./node-affinity.ts";
import { compareQuantities } from "./quantity.ts";
import { matchesSelector } from "./selectors.ts";
import type { Node, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass, Volume } from "./types.ts";

/** The name of kubedrill's provisioner and CSI driver, whose volumes are folders in the cluster's state folder. */
export const FOLDER_DRIVER = "folder.kubedrill.dev";
export const NO_PROVISIONER = "kubernetes.io/no-provisioner";
/** The values of a class's `topology` parameter: from where its volumes can be reached. */
export const FOLDER_TOPOLOGIES: readonly string[] = ["zone", "node", "cluster"];

export const CLAIM_PROTECTION = "kubernetes.io/pvc-protection";
export const VOLUME_PROTECTION = "kubernetes.io/pv-protection";
export const SELECTED_NODE = "volume.kubernetes.io/selected-node";
export const BIND_COMPLETED = "pv.kubernetes.io/bind-completed";
export const BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller";
const CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class";

export const classOf = ({ metadata, spec }: PersistentVolumeClaim | PersistentVolume): string | undefined =>
  metadata.annotations?.[CLASS_ANNOTATION] ?? spec.storageClassName;

export const requestedSize = ({ spec }: PersistentVolumeClaim): string =>
  spec.resources?.requests?.storage ?? "0";

export const capacityOf = ({ spec }: PersistentVolume): string => spec.capacity?.storage ?? "0";

export const isDefaultClass = ({ metadata: { annotations = {} } }: StorageClass): boolean =>
  ["storageclass.kubernetes.io", "storageclass.beta.kubernetes.io"].some(
    (prefix) => annotations[`${prefix}/is-default-class`] === "true",
  );

/** The default StorageClass. If several are marked as the default, the newest wins. */
export const defaultClassOf = (classes: readonly StorageClass[]): StorageClass | undefined =>
  classes
    .filter(isDefaultClass)
    .sort(
      ({ metadata: a }, { metadata: b }) =>
        b.creationTimestamp.localeCompare(a.creationTimestamp) || a.name.localeCompare(b.name),
    )[0];

export const waitsForConsumer = (storageClass: StorageClass | undefined): boolean =>
  storageClass?.volumeBindingMode === "WaitForFirstConsumer";

export const allowsNode = ({ allowedTopologies }: StorageClass, { metadata }: Node): boolean =>
  !allowedTopologies?.length ||
  allowedTopologies.some(({ matchLabelExpressions = [] }) =>
    matchLabelExpressions.every(({ key, values }) =>
      values.some((value) => value === metadata.labels?.[key]),
    ),
  );

export const claimNameOf = (pod: Pod, volume: Volume): string | undefined =>
  volume.ephemeral ? `${pod.metadata.name}-${volume.name}` : volume.persistentVolumeClaim?.claimName;

export const claimKeysOf = (pod: Pod): string[] =>
  (pod.spec.volumes ?? []).flatMap((volume) => {
    const name = claimNameOf(pod, volume);
    return name === undefined ? [] : [keyFor({ namespace: pod.metadata.namespace, name })];
  });

/**
 * The error for a claim that has the name of one of the pod's ephemeral volumes; undefined if the pod owns the
 * claim.
 */
export function claimOwnerError(pod: Pod, claim: PersistentVolumeClaim): string | undefined {
  if (controllerOf(claim)?.uid === pod.metadata.uid) return undefined;
  return `PVC ${keyFor(claim.metadata)} was not created for pod ${keyFor(pod.metadata)} (pod is not owner)`;
}

export const isBound = ({ metadata, spec }: PersistentVolumeClaim): boolean =>
  Boolean(spec.volumeName) && metadata.annotations?.[BIND_COMPLETED] !== undefined;

/** The key of the claim that the volume is bound to or reserved for. */
export const claimKeyOf = ({ spec: { claimRef } }: PersistentVolume): string | undefined =>
  claimRef && keyFor({ namespace: claimRef.namespace, name: claimRef.name ?? "" });

/** Whether the volume's `claimRef` names this claim, and not an earlier one of the same name. */
export const isReservedFor = (volume: PersistentVolume, { metadata }: PersistentVolumeClaim): boolean =>
  claimKeyOf(volume) === keyFor(metadata) && (volume.spec.claimRef?.uid ?? metadata.uid) === metadata.uid;

/** A copy of the volume whose `claimRef` names the claim. */
export function withClaimRef(volume: PersistentVolume, claim: PersistentVolumeClaim): PersistentVolume {
  const { metadata, spec } = volume;
  const annotations = { ...metadata.annotations, ...(!spec.claimRef && { [BOUND_BY_CONTROLLER]: "yes" }) };
  return {
    ...volume,
    metadata: { ...metadata, annotations },
    spec: { ...spec, claimRef: referenceTo(claim) },
  };
}

export const isReachableFrom = ({ spec }: PersistentVolume, node: Node): boolean =>
  matchesNodeSelector(spec.nodeAffinity?.required, node);

/** Whether the access modes let several nodes attach the volume at once. */
export const allowsMultiAttach = ({ spec }: PersistentVolume | PersistentVolumeClaim): boolean =>
  (spec.accessModes ?? []).some((mode) => mode === "ReadWriteMany" || mode === "ReadOnlyMany");

/**
 * The reason why the volume cannot serve the claim, if there is one. The class of a volume that is reserved for
 * the claim does not matter.
 */
export function mismatchOf(volume: PersistentVolume, claim: PersistentVolumeClaim): string | undefined {
  const { spec, metadata } = volume;
  if (isTerminating(volume)) return `the volume is marked for deletion "${metadata.name}"`;
  if (compareQuantities(capacityOf(volume), requestedSize(claim)) < 0) return "requested PV is too small";
  if (!isReservedFor(volume, claim) && (classOf(volume) ?? "") !== (classOf(claim) ?? ""))
    return "storageClassName does not match";
  if (spec.volumeMode !== claim.spec.volumeMode) return "incompatible volumeMode";
  const hasModes = (claim.spec.accessModes ?? []).every((mode) => spec.accessModes?.includes(mode));
  return hasModes ? undefined : "incompatible accessMode";
}

/**
 * The volumes that could serve the claim, smallest first. A volume that is reserved for the claim is the only
 * choice.
 */
export function volumesFor(
  claim: PersistentVolumeClaim,
  volumes: readonly PersistentVolume[],
): PersistentVolume[] {
  const fitting = volumes.filter((volume) => !mismatchOf(volume, claim));
  const reserved = fitting.find((volume) => isReservedFor(volume, claim));
  if (reserved) return [reserved];
  const { selector = {} } = claim.spec;
  const modeCount = ({ spec }: PersistentVolume): number => spec.accessModes?.length ?? 0;
  return fitting
    .filter(({ spec, status }) => !spec.claimRef && status.phase === "Available")
    .filter(({ metadata }) => matchesSelector(selector, metadata.labels))
    .sort(
      (a, b) =>
        modeCount(a) - modeCount(b) ||
        compareQuantities(capacityOf(a), capacityOf(b)) ||
        a.metadata.name.localeCompare(b.metadata.name),
    );
}

/** The name of the volume's folder, if it is one of FOLDER_DRIVER's. */
export const folderOf = ({ spec: { csi } }: PersistentVolume): string | undefined =>
  csi?.driver === FOLDER_DRIVER && isFolderName(csi.volumeHandle) ? csi.volumeHandle : undefined;

const isFolderName = (name: string): boolean => /^\w[\w.-]{0,252}$/.test(name);

/** The name of the VolumeAttachment that lets a node use a folder. */
export const attachmentName = (folder: string, nodeName: string): string =>
  `csi-${createHash("sha256").update(`${folder}${FOLDER_DRIVER}${nodeName}`).digest("hex")}`;
