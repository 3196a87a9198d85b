// Binds a PersistentVolumeClaim. It takes one pass for each write: the volume's `claimRef`, the claim's `volumeName`,
// and then the claim's status.
// Upstream: `syncClaim` in pkg/controller/volume/persistentvolume/pv_controller.go.
import { clusterSeconds } from "#base/time";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { volumeForClaim } from "#kube/folder-volumes";
import { isTerminating } from "#kube/meta";
import { compareQuantities } from "#kube/quantity";
import { persistentVolumeClaims, persistentVolumes } from "#kube/resources";
import type { Node, PersistentVolume, PersistentVolumeClaim, Pod, StorageClass } from "#kube/types";
import {
  BIND_COMPLETED,
  BOUND_BY_CONTROLLER,
  capacityOf,
  classOf,
  FOLDER_DRIVER,
  folderOf,
  withClaimRef,
  isBound,
  isReservedFor,
  mismatchOf,
  requestedSize,
  SELECTED_NODE,
  volumesFor,
  waitsForConsumer,
} from "#kube/volumes";
import { create, event, setStatus, update, type Action } from "../shared/actions.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";

const RESYNC = clusterSeconds(15, { floorSeconds: 5 });

export interface ObservedClaim {
  readonly claim: PersistentVolumeClaim;
  /** The volume that the claim names or, if it names none, the volumes that are unclaimed or reserved for it. */
  readonly volumes: readonly PersistentVolume[];
  readonly storageClass?: StorageClass;
  readonly defaultClass?: StorageClass;
  /** The selected node, if there is one and it exists; all of them if none is selected. */
  readonly nodes: readonly Node[];
  readonly users: readonly Pod[];
}

const planOf = (...actions: Action[]): ActionPlan => ({ actions });

const waiting = (claim: PersistentVolumeClaim, note: EventNote): ActionPlan => ({
  actions: [event(claim, note)],
  wakeIn: RESYNC,
});

const annotated = (
  claim: PersistentVolumeClaim,
  changes: Readonly<Record<string, string | undefined>>,
): PersistentVolumeClaim => {
  const all = Object.entries({ ...claim.metadata.annotations, ...changes });
  const annotations = Object.fromEntries(all.flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return { ...claim, metadata: { ...claim.metadata, annotations } };
};

function bind(claim: PersistentVolumeClaim, volume: PersistentVolume): ActionPlan {
  if (!volume.spec.claimRef?.uid) return planOf(update(persistentVolumes, withClaimRef(volume, claim)));
  if (!isBound(claim)) {
    const marks = {
      [BIND_COMPLETED]: "yes",
      ...(!claim.spec.volumeName && { [BOUND_BY_CONTROLLER]: "yes" }),
    };
    const spec = { ...claim.spec, volumeName: volume.metadata.name };
    return planOf(update(persistentVolumeClaims, { ...annotated(claim, marks), spec }));
  }
  const size = requestedSize(claim);
  if (folderOf(volume) && compareQuantities(size, capacityOf(volume)) > 0) {
    const spec = { ...volume.spec, capacity: { storage: size } };
    const resized = normal("VolumeResizeSuccessful", "Resize volume succeeded");
    return planOf(update(persistentVolumes, { ...volume, spec }), event(claim, resized));
  }
  const { accessModes, capacity } = volume.spec;
  return planOf(
    ...setStatus(persistentVolumeClaims, claim, { ...claim.status, phase: "Bound", accessModes, capacity }),
  );
}

function markLost(claim: PersistentVolumeClaim, note: EventNote): ActionPlan {
  if (claim.status.phase === "Lost") return NO_ACTIONS;
  return planOf(...setStatus(persistentVolumeClaims, claim, { phase: "Lost" }), event(claim, note));
}

function planBound(claim: PersistentVolumeClaim, volume: PersistentVolume | undefined): ActionPlan {
  if (!volume) {
    const message = "Bound claim has lost its PersistentVolume. Data on the volume is lost!";
    return markLost(claim, warning("ClaimLost", message));
  }
  if (!volume.spec.claimRef || isReservedFor(volume, claim)) return bind(claim, volume);
  const message = "Two claims are bound to the same volume, this one is bound incorrectly";
  return markLost(claim, warning("ClaimMisbound", message));
}

function planNamed(claim: PersistentVolumeClaim, volume: PersistentVolume | undefined): ActionPlan {
  if (!volume) return NO_ACTIONS;
  if (isReservedFor(volume, claim)) return bind(claim, volume);
  const { name } = volume.metadata;
  if (volume.spec.claimRef)
    return waiting(claim, warning("FailedBinding", `volume "${name}" already bound to a different claim.`));
  const mismatch = mismatchOf(volume, claim);
  if (!mismatch) return bind(claim, volume);
  return waiting(claim, warning("VolumeMismatch", `Cannot bind to requested volume "${name}": ${mismatch}`));
}

function awaitingConsumer(users: readonly Pod[]): EventNote {
  const names = users.filter(({ spec }) => !spec.nodeName).map(({ metadata }) => metadata.name);
  if (names.length === 0)
    return normal("WaitForFirstConsumer", "waiting for first consumer to be created before binding");
  const who = `${names.length > 1 ? "pods" : "pod"} ${names.sort().join(",")}`;
  return normal("WaitForPodScheduled", `waiting for ${who} to be scheduled`);
}

/** `nodes` holds the node that the scheduler selected, or else all nodes. */
function provision(claim: PersistentVolumeClaim, storageClass: StorageClass, nodes: readonly Node[]): Action {
  const outcome = volumeForClaim(claim, storageClass, nodes);
  if ("failure" in outcome) return event(claim, warning("ProvisioningFailed", outcome.failure));
  const { volume } = outcome;
  const done = normal("ProvisioningSucceeded", `Successfully provisioned volume ${volume.metadata.name}`);
  return { ...create(persistentVolumes, volume), onDone: () => [event(claim, done)] };
}

function planUnmatched({ claim, storageClass, defaultClass, nodes, users }: ObservedClaim): ActionPlan {
  const className = classOf(claim);
  if (className === undefined && defaultClass) {
    const spec = { ...claim.spec, storageClassName: defaultClass.metadata.name };
    return planOf(update(persistentVolumeClaims, { ...claim, spec }));
  }
  if (!className) {
    const message = "no persistent volumes available for this claim and no storage class is set";
    return waiting(claim, normal("FailedBinding", message));
  }
  if (!storageClass) {
    const message = `storageclass.storage.k8s.io "${className}" not found`;
    return waiting(claim, warning("ProvisioningFailed", message));
  }
  const selected = claim.metadata.annotations?.[SELECTED_NODE];
  if (!selected && waitsForConsumer(storageClass)) return waiting(claim, awaitingConsumer(users));
  // Without the annotation, the scheduler chooses again.
  if (selected && nodes.length === 0)
    return planOf(update(persistentVolumeClaims, annotated(claim, { [SELECTED_NODE]: undefined })));

  const { provisioner } = storageClass;
  if (provisioner === FOLDER_DRIVER)
    return { ...planOf(provision(claim, storageClass, nodes)), wakeIn: RESYNC };
  if (provisioner.startsWith("kubernetes.io/"))
    return waiting(claim, warning("ProvisioningFailed", `no volume plugin matched name: ${provisioner}`));
  const message =
    `Waiting for a volume to be created either by the external provisioner '${provisioner}' or manually by the system administrator. ` +
    "If volume creation is delayed, please verify that the provisioner is running and correctly registered.";
  return waiting(claim, normal("ExternalProvisioning", message));
}

export function planClaim(observed: ObservedClaim): ActionPlan {
  const { claim, volumes, storageClass } = observed;
  if (isBound(claim)) return planBound(claim, volumes[0]);
  if (isTerminating(claim)) return NO_ACTIONS;
  if (claim.spec.volumeName) return planNamed(claim, volumes[0]);
  // Where binding waits for a pod, the choice among free volumes is the scheduler's.
  const [match] = volumesFor(claim, volumes);
  const isOurs = match && (match.spec.claimRef !== undefined || !waitsForConsumer(storageClass));
  return isOurs ? bind(claim, match) : planUnmatched(observed);
}
