// Does for folder volumes what a CSI driver's provisioner, attacher and resizer do. kubedrill's controllers do that
// work themselves, so this acts only while none of them leads, as when a real kube-controller-manager has their place.
// It is beside the API server since it then costs an idle cluster nothing.
// Upstream: kubernetes-csi/external-provisioner, external-attacher and external-resizer.
import type { ComponentDeps } from "#base/component-deps";
import { realSeconds, type Duration } from "#base/time";
import { Mailbox } from "#component/mailbox";
import { ERASURE_FINALIZER, volumeForClaim } from "#kube/folder-volumes";
import { isTerminating, keyFor, keyOf, referenceTo } from "#kube/meta";
import { compareQuantities } from "#kube/quantity";
import * as resources from "#kube/resources";
import type { Resource } from "#kube/resources";
import type {
  KubeObject,
  Node,
  PersistentVolume,
  PersistentVolumeClaim,
  VolumeAttachment,
} from "#kube/types";
import { classOf, FOLDER_DRIVER, folderOf, requestedSize, SELECTED_NODE } from "#kube/volumes";
import { isOwnHolderIdentity, LEASE_OF_GROUP } from "#protocol/names/component-names";
import { privilegedUser } from "../auth/user.ts";
import type { Core } from "../core/core.ts";
import type { WriteRequest } from "../core/request.ts";

const {
  persistentVolumeClaims: claims,
  persistentVolumes: volumes,
  volumeAttachments: attachments,
} = resources;
/** A controller manager sets this on a claim, to ask that provisioner for a volume. */
const PROVISIONER = "volume.kubernetes.io/storage-provisioner";
const LOOK_AGAIN = realSeconds(2);
const USER = privilegedUser("system:kubedrill:folder-driver");

export interface FolderDriverDeps extends ComponentDeps {
  /** Erases the data of a provisioned volume, given the name of its folder. */
  readonly removeVolume: (folder: string) => Promise<void>;
}

const asksForVolume = (claim: PersistentVolumeClaim): boolean =>
  claim.metadata.annotations?.[PROVISIONER] === FOLDER_DRIVER &&
  !claim.spec.volumeName &&
  !isTerminating(claim);

const hasGrown = (claim: PersistentVolumeClaim): boolean =>
  claim.status.phase === "Bound" &&
  compareQuantities(requestedSize(claim), claim.status.capacity?.storage ?? "0") > 0;

const awaitsErasure = (volume: PersistentVolume): boolean =>
  volume.status.phase === "Released" &&
  volume.spec.persistentVolumeReclaimPolicy === "Delete" &&
  folderOf(volume) !== undefined &&
  (!isTerminating(volume) || volume.metadata.finalizers?.includes(ERASURE_FINALIZER) === true);

const awaitsAttaching = ({ spec, status }: VolumeAttachment): boolean =>
  spec.attacher === FOLDER_DRIVER && !status.attached;

class FolderDriver {
  constructor(
    private readonly core: Core,
    private readonly deps: FolderDriverDeps,
  ) {}

  /** Calls `act` for each object of the resource that `needsWork`. */
  serve<T extends KubeObject>(
    name: string,
    resource: Resource<T>,
    needsWork: (object: T) => boolean,
    act: (object: T) => Promise<Duration | void>,
  ): void {
    const handle = async (key: string): Promise<Duration | undefined> => {
      const object = this.get(resource, key);
      if (!object || !needsWork(object)) return undefined;
      return this.ownControllersLead() ? LOOK_AGAIN : ((await act(object)) ?? undefined);
    };
    let mailbox: Mailbox | undefined;
    const enqueue = (object: KubeObject): void => {
      if (needsWork(object as T)) (mailbox ??= new Mailbox({ name, handle }, this.deps)).add(keyOf(object));
    };
    const collection = this.core.cache.collection(resource.id);
    collection.objectsIn({}).forEach(enqueue);
    collection.watch(({ entry }) => enqueue(entry.object));
  }

  readonly provision = async (claim: PersistentVolumeClaim): Promise<Duration | void> => {
    const storageClass = this.get(resources.storageClasses, classOf(claim) ?? "");
    if (!storageClass) return LOOK_AGAIN;
    const selected = claim.metadata.annotations?.[SELECTED_NODE];
    const nodes = (this.core.cache.collection(resources.nodes.id).objectsIn({}) as Node[]).filter(
      ({ metadata }) => !selected || metadata.name === selected,
    );
    // Without the annotation, the scheduler chooses again.
    if (selected && nodes.length === 0)
      return this.patch(claims, claim, { metadata: { annotations: { [SELECTED_NODE]: null } } });
    const outcome = volumeForClaim(claim, storageClass, nodes);
    if ("failure" in outcome) return this.reportFailure(claim, outcome.failure);
    const { volume } = outcome;
    if (this.get(volumes, volume.metadata.name ?? "")) return;
    await this.core.writes.create({ ...this.target(volumes, { name: "" }), body: volume });
  };

  readonly resize = async (claim: PersistentVolumeClaim): Promise<void> => {
    const volume = this.get(volumes, claim.spec.volumeName ?? "");
    if (!volume || !folderOf(volume)) return;
    const capacity = { storage: requestedSize(claim) };
    await this.patch(volumes, volume, { spec: { capacity } });
    await this.patch(claims, claim, { status: { capacity } }, "status");
  };

  readonly attach = (attachment: VolumeAttachment): Promise<void> =>
    this.patch(attachments, attachment, { status: { attached: true } }, "status");

  /** Deletes the object before its data, so that a policy which has just become Retain spares both. */
  readonly erase = async (volume: PersistentVolume): Promise<void> => {
    const { resourceVersion, finalizers = [] } = volume.metadata;
    if (!finalizers.includes(ERASURE_FINALIZER))
      return this.patch(volumes, volume, { metadata: { finalizers: [...finalizers, ERASURE_FINALIZER] } });
    if (!isTerminating(volume)) {
      const body = { preconditions: { resourceVersion } };
      return void (await this.core.writes.delete({ ...this.target(volumes, volume.metadata), body }));
    }
    await this.deps.removeVolume(folderOf(volume) as string);
    const rest = finalizers.filter((each) => each !== ERASURE_FINALIZER);
    await this.patch(volumes, volume, { metadata: { finalizers: rest } });
  };

  /** Records the failure once for each claim. */
  private async reportFailure(claim: PersistentVolumeClaim, message: string): Promise<Duration> {
    const { namespace, uid } = claim.metadata;
    const metadata = { namespace, name: `provisioning.${uid}` };
    if (this.get(resources.events, keyFor(metadata))) return LOOK_AGAIN;
    const { timestamp } = this.deps.clock.now();
    const body = {
      metadata,
      involvedObject: referenceTo(claim),
      type: "Warning",
      reason: "ProvisioningFailed",
      message,
      source: { component: FOLDER_DRIVER },
      firstTimestamp: timestamp,
      lastTimestamp: timestamp,
      count: 1,
    };
    await this.core.writes.create({ ...this.target(resources.events, { namespace, name: "" }), body });
    return LOOK_AGAIN;
  }

  private ownControllersLead(): boolean {
    const lease = this.get(
      resources.leases,
      keyFor({ namespace: "kube-system", name: LEASE_OF_GROUP.controllers }),
    );
    const { holderIdentity = "", renewTime = 0, leaseDurationSeconds = 0 } = lease?.spec ?? {};
    const hasRunOut = this.deps.clock
      .now()
      .hasElapsed(realSeconds(leaseDurationSeconds), { since: renewTime });
    return isOwnHolderIdentity(holderIdentity) && !hasRunOut;
  }

  private get<T extends KubeObject>({ id }: Resource<T>, key: string): T | undefined {
    return this.core.cache.collection(id).get(key)?.object as T | undefined;
  }

  private target(
    resource: Resource<unknown>,
    { namespace = "", name }: { readonly namespace?: string; readonly name: string },
  ): Omit<WriteRequest, "body"> {
    const served = this.core.registry.require(resource);
    return { user: USER, resource: served, namespace, name, subresource: "", fieldManager: FOLDER_DRIVER };
  }

  /** Applies only to the version of the object that was read. */
  private async patch(
    resource: Resource<unknown>,
    { metadata }: KubeObject,
    patch: { readonly metadata?: object; readonly spec?: object; readonly status?: object },
    subresource = "",
  ): Promise<void> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: metadata.resourceVersion } };
    const patchType = "application/merge-patch+json";
    await this.core.writes.patch({ ...this.target(resource, metadata), subresource, patchType, body });
  }
}

export function startFolderDriver(core: Core, deps: FolderDriverDeps): void {
  const driver = new FolderDriver(core, deps);
  driver.serve("folder-provisioner", claims, asksForVolume, driver.provision);
  driver.serve("folder-resizer", claims, hasGrown, driver.resize);
  driver.serve("folder-attacher", attachments, awaitsAttaching, driver.attach);
  driver.serve("folder-eraser", volumes, awaitsErasure, driver.erase);
}
