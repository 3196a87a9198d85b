// Attaches and detaches volumes. A node mounts a folder only while it is attached, and most are attached to one node
// at a time, like a cloud disk.
// Upstream: pkg/controller/volume/attachdetach/reconciler/reconciler.go.
import { clusterSeconds, type Duration, type Moment } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { hasTaint, isNodeReady } from "#kube/nodes";
import { isPodFinished } from "#kube/pods";
import { volumeAttachments } from "#kube/resources";
import { OUT_OF_SERVICE_TAINT } from "#kube/taints";
import type { Node, PersistentVolume, Pod, VolumeAttachment } from "#kube/types";
import {
  attachmentName,
  claimKeyOf,
  claimKeysOf,
  FOLDER_DRIVER,
  folderOf,
  allowsMultiAttach,
} from "#kube/volumes";
import { create, event, remove, setStatus, type Action } from "../shared/actions.ts";
import { startReconciler, type ControllerContext, type ActionPlan } from "../shared/context.ts";
import type { StorageCaches } from "./caches.ts";

/** The time after which a volume is detached from a node that cannot confirm that it has unmounted it. */
const FORCED_DETACH_AFTER = clusterSeconds(360);

export interface ObservedAttachments {
  /** The volume; absent once it is deleted. */
  readonly volume?: PersistentVolume;
  readonly users: readonly Pod[];
  readonly attachments: readonly VolumeAttachment[];
  readonly nodeNamed: (name: string) => Node | undefined;
  /** When this leader first saw that no pod uses an attachment, by the name of its node. */
  readonly unusedSince?: ReadonlyMap<string, Moment>;
}

const usesNode = (pod: Pod | undefined): string | undefined =>
  pod && !isPodFinished(pod) ? pod.spec.nodeName : undefined;

const canDetachAtOnce = (node: Node | undefined): boolean =>
  !node || isNodeReady(node) || hasTaint(node, OUT_OF_SERVICE_TAINT);

function planDetach(
  attachment: VolumeAttachment,
  node: Node | undefined,
  since: Moment,
  now: Moment,
): ActionPlan {
  const detach = { actions: [remove(volumeAttachments, attachment)] };
  if (canDetachAtOnce(node)) return detach;
  const left = now.remaining(FORCED_DETACH_AFTER, { since });
  return left.ms > 0 ? { actions: [], wakeIn: left } : detach;
}

function multiAttachError(volumeName: string, holders: readonly Pod[]): string {
  const why =
    holders.length > 0
      ? `Volume is already used by pod(s) ${holders.map(({ metadata }) => metadata.name).join(", ")}`
      : "Volume is already exclusively attached to one node and can't be attached to another";
  return `Multi-Attach error for volume "${volumeName}" ${why}`;
}

export function planAttachments(observed: ObservedAttachments, now: Moment): ActionPlan {
  const { volume, users, attachments, nodeNamed, unusedSince } = observed;
  const name = volume?.metadata.name ?? "";
  const usersOn = (nodeName: string): Pod[] => users.filter((pod) => usesNode(pod) === nodeName);
  const actions: Action[] = [];
  const waits: (Duration | undefined)[] = [];

  for (const attachment of attachments) {
    const { nodeName } = attachment.spec;
    if (usersOn(nodeName).length === 0) {
      const detach = planDetach(
        attachment,
        volume && nodeNamed(nodeName),
        unusedSince?.get(nodeName) ?? now,
        now,
      );
      actions.push(...detach.actions);
      waits.push(detach.wakeIn);
    } else if (!attachment.status.attached) {
      const note = normal("SuccessfulAttachVolume", `AttachVolume.Attach succeeded for volume "${name}" `);
      actions.push(...setStatus(volumeAttachments, attachment, { attached: true }));
      actions.push(...usersOn(nodeName).map((pod) => event(pod, note)));
    }
  }

  const folder = volume && folderOf(volume);
  // These writes trigger another pass, which makes any new attachments.
  if (!folder || actions.length > 0) return { actions, wakeIn: now.soonest(...waits) };
  const attached = new Set(attachments.map(({ spec }) => spec.nodeName));
  for (const nodeName of new Set(users.map(usesNode))) {
    if (!nodeName || attached.has(nodeName)) continue;
    if (attached.size > 0 && !allowsMultiAttach(volume)) {
      const note = warning("FailedAttachVolume", multiAttachError(name, [...attached].flatMap(usersOn)));
      actions.push(...usersOn(nodeName).map((pod) => event(pod, note)));
      continue;
    }
    attached.add(nodeName);
    const spec = { attacher: FOLDER_DRIVER, nodeName, source: { persistentVolumeName: name } };
    actions.push(create(volumeAttachments, { metadata: { name: attachmentName(folder, nodeName) }, spec }));
  }
  return { actions, wakeIn: now.soonest(...waits) };
}

export function startAttachments(context: ControllerContext, caches: StorageCaches): void {
  const { attachments, volumes, claims, nodes, pods, usersOf } = caches;
  const volumeOf = ({ spec }: VolumeAttachment): string | undefined =>
    spec.attacher === FOLDER_DRIVER ? spec.source.persistentVolumeName : undefined;
  const attachmentsOf = attachments.index(volumeOf);
  const attachmentsOn = attachments.index(({ spec }) => spec.nodeName);
  /** By volume. As in Kubernetes, it is not stored, so a new leader starts the wait again. */
  const unusedByVolume = new Map<string, ReadonlyMap<string, Moment>>();

  function noteUnused(name: string, users: readonly Pod[]): ReadonlyMap<string, Moment> {
    const nodeNames = attachmentsOf(name).map(({ spec }) => spec.nodeName);
    const unused = new Map(
      nodeNames
        .filter((nodeName) => !users.some((pod) => usesNode(pod) === nodeName))
        .map((nodeName) => [nodeName, unusedByVolume.get(name)?.get(nodeName) ?? context.clock.now()]),
    );
    if (unused.size > 0) unusedByVolume.set(name, unused);
    else unusedByVolume.delete(name);
    return unused;
  }

  startReconciler<ObservedAttachments>(context, {
    name: "attachdetach",
    watch(enqueue) {
      const enqueueVolume = (name: string | undefined, storedAtMs?: number): void => {
        if (name) enqueue(name, storedAtMs);
      };
      volumes.onChange(({ key, storedAtMs }) => enqueueVolume(key, storedAtMs));
      attachments.onChange(({ object, storedAtMs }) => enqueueVolume(volumeOf(object), storedAtMs));
      claims.onChange(({ object, storedAtMs }) => enqueueVolume(object.spec.volumeName, storedAtMs));
      pods.onChange(({ before, after, object, storedAtMs }) => {
        if (usesNode(before) === usesNode(after)) return;
        for (const key of claimKeysOf(object)) enqueueVolume(claims.get(key)?.spec.volumeName, storedAtMs);
      });
      nodes.onChange(({ key, before, after, storedAtMs }) => {
        if (canDetachAtOnce(before) === canDetachAtOnce(after)) return;
        for (const attachment of attachmentsOn(key)) enqueueVolume(volumeOf(attachment), storedAtMs);
      });
    },
    observe(name) {
      const volume = volumes.get(name);
      const claimKey = (volume && claimKeyOf(volume)) ?? "";
      const users = claims.get(claimKey)?.spec.volumeName === name ? usersOf(claimKey) : [];
      return {
        volume,
        users,
        attachments: attachmentsOf(name),
        unusedSince: noteUnused(name, users),
        nodeNamed: (node) => nodes.get(node),
      };
    },
    plan: planAttachments,
  });
}
