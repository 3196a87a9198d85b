// The provisioner of folders. A folder is made on its first mount, so provisioning only writes the volume.
import { createHash } from "node:crypto";
import { keyOf, referenceTo } from "./meta.ts";
import { HOSTNAME_LABEL, ZONE_LABEL } from "./node-affinity.ts";
import type {
  Draft,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  StorageClass,
  VolumeNodeAffinity,
} from "./types.ts";
import { allowsNode, FOLDER_DRIVER, FOLDER_TOPOLOGIES, requestedSize, allowsMultiAttach } from "./volumes.ts";

export const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";
/** The finalizer that keeps a volume whose reclaim policy is Delete until its folder is erased. */
export const ERASURE_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer";

function provisioningError(
  { spec }: PersistentVolumeClaim,
  { parameters }: StorageClass,
): string | undefined {
  const { topology = "zone" } = parameters ?? {};
  if (!FOLDER_TOPOLOGIES.includes(topology))
    return `the parameter topology must be one of ${FOLDER_TOPOLOGIES.join(", ")}`;
  if (spec.volumeMode === "Block") return "a folder cannot be a block device";
  if (spec.dataSource ?? spec.dataSourceRef) return "kubedrill does not copy data sources";
  return spec.selector && "claim Selector is not supported";
}

function affinityFor(
  claim: PersistentVolumeClaim,
  { parameters }: StorageClass,
  { metadata: { name, labels = {} } }: Node,
): VolumeNodeAffinity | undefined {
  const { topology = allowsMultiAttach(claim) ? "cluster" : "zone" } = parameters ?? {};
  if (topology === "cluster") return undefined;
  const key = topology === "zone" && labels[ZONE_LABEL] ? ZONE_LABEL : HOSTNAME_LABEL;
  const requirement = { key, operator: "In" as const, values: [labels[key] ?? name] };
  return { required: { nodeSelectorTerms: [{ matchExpressions: [requirement] }] } };
}

/**
 * Picks a node by a hash of the claim's key, which spreads claims that have no selected node the same way each
 * time.
 */
function pickNode(claim: PersistentVolumeClaim, nodes: readonly Node[]): Node | undefined {
  const draw = createHash("sha256").update(keyOf(claim)).digest().readUInt32BE();
  return nodes.toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name))[draw % nodes.length];
}

/** Describes the volume for a claim. `nodes` holds the node that the scheduler selected, or else all nodes. */
export function volumeForClaim(
  claim: PersistentVolumeClaim,
  storageClass: StorageClass,
  nodes: readonly Node[],
): { readonly volume: Draft<PersistentVolume> } | { readonly failure: string } {
  const { metadata, reclaimPolicy, mountOptions } = storageClass;
  const allowed = nodes.filter((node) => allowsNode(storageClass, node));
  const node = pickNode(claim, allowed);
  const error = provisioningError(claim, storageClass);
  if (error || !node) {
    const why = error ?? "no available topology found";
    return { failure: `failed to provision volume with StorageClass "${metadata.name}": ${why}` };
  }
  const name = `pvc-${claim.metadata.uid}`;
  const volume = {
    metadata: {
      name,
      annotations: { [PROVISIONED_BY]: FOLDER_DRIVER },
      finalizers: reclaimPolicy === "Delete" ? [ERASURE_FINALIZER] : undefined,
    },
    spec: {
      accessModes: claim.spec.accessModes,
      capacity: { storage: requestedSize(claim) },
      claimRef: referenceTo(claim),
      csi: { driver: FOLDER_DRIVER, volumeHandle: name },
      mountOptions,
      nodeAffinity: affinityFor(claim, storageClass, node),
      persistentVolumeReclaimPolicy: reclaimPolicy,
      storageClassName: metadata.name,
    },
  };
  return { volume };
}
