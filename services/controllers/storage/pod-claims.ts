// Creates the claims of pods' ephemeral volumes, and keeps a claim from being deleted while a pod uses it.
// Upstream: pkg/controller/volume/ephemeral/controller.go and
// pkg/controller/volume/pvcprotection/pvc_protection_controller.go.
import { warning } from "#component/event-recorder";
import { controlledBy, isTerminating, keyOf } from "#kube/meta";
import { persistentVolumeClaims } from "#kube/resources";
import type { PersistentVolumeClaim, Pod } from "#kube/types";
import { CLAIM_PROTECTION, claimKeysOf, claimNameOf, claimOwnerError } from "#kube/volumes";
import { create, event, patchMetadata, together, type Action } from "../shared/actions.ts";
import { NO_ACTIONS, startReconciler, type ControllerContext, type ActionPlan } from "../shared/context.ts";
import type { StorageCaches } from "./caches.ts";

interface ObservedPod {
  readonly pod: Pod;
  readonly claims: readonly PersistentVolumeClaim[];
}

interface ObservedUse {
  readonly claim: PersistentVolumeClaim;
  readonly users: readonly Pod[];
}

const hasEphemeral = ({ spec }: Pod): boolean => spec.volumes?.some(({ ephemeral }) => ephemeral) ?? false;

function planEphemeralClaims({ pod, claims }: ObservedPod): ActionPlan {
  if (isTerminating(pod)) return NO_ACTIONS;
  const actions = (pod.spec.volumes ?? []).flatMap((volume): Action[] => {
    const template = volume.ephemeral?.volumeClaimTemplate;
    if (!template) return [];
    const name = claimNameOf(pod, volume);
    const failed = (why: string): Action[] => [
      event(pod, warning("FailedBinding", `ephemeral volume ${volume.name}: ${why}`)),
    ];
    const existing = claims.find(({ metadata }) => metadata.name === name);
    if (existing) {
      const why = claimOwnerError(pod, existing);
      return why ? failed(why) : [];
    }
    const { labels, annotations } = template.metadata ?? {};
    const { namespace } = pod.metadata;
    const metadata = { namespace, name, labels, annotations, ownerReferences: [controlledBy(pod)] };
    const creation = create(persistentVolumeClaims, { metadata, spec: template.spec });
    return [{ ...creation, onRefused: (why) => failed(`create PVC ${name}: ${why}`) }];
  });
  return { actions: together(actions) };
}

function holds(pod: Pod, claim: PersistentVolumeClaim): boolean {
  // A pod that is deleted in the foreground waits for its own ephemeral claims.
  const isShutDown = isTerminating(pod) && pod.metadata.deletionGracePeriodSeconds === 0;
  const uses = (pod.spec.volumes ?? []).some(
    (volume) =>
      claimNameOf(pod, volume) === claim.metadata.name &&
      (!volume.ephemeral || (!isShutDown && !claimOwnerError(pod, claim))),
  );
  return uses && pod.spec.nodeName !== undefined;
}

function planProtection({ claim, users }: ObservedUse): ActionPlan {
  if (users.some((pod) => holds(pod, claim))) return NO_ACTIONS;
  const finalizers = claim.metadata.finalizers?.filter((each) => each !== CLAIM_PROTECTION);
  return { actions: [patchMetadata(persistentVolumeClaims, claim, { finalizers })] };
}

export function startPodClaims(context: ControllerContext, { claims, pods, usersOf }: StorageCaches): void {
  startReconciler<ObservedPod>(context, {
    name: "ephemeral-volume",
    reportsAs: "ephemeral_volume",
    watch(enqueue) {
      pods.onChange(({ key, before, object, storedAtMs }) => {
        if (!before && hasEphemeral(object)) enqueue(key, storedAtMs);
      });
      claims.onChange(({ key, after, storedAtMs }) => {
        for (const pod of after ? [] : usersOf(key)) enqueue(keyOf(pod), storedAtMs);
      });
    },
    observe(key) {
      const pod = pods.get(key);
      return pod && { pod, claims: claimKeysOf(pod).flatMap((claimKey) => claims.get(claimKey) ?? []) };
    },
    plan: planEphemeralClaims,
  });

  startReconciler<ObservedUse>(context, {
    name: "pvc-protection",
    watch(enqueue) {
      claims.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      pods.onChange(({ after, object, storedAtMs }) => {
        if (!after || isTerminating(after)) for (const key of claimKeysOf(object)) enqueue(key, storedAtMs);
      });
    },
    async observe(key) {
      const claim = claims.get(key);
      if (!claim || !isTerminating(claim) || !claim.metadata.finalizers?.includes(CLAIM_PROTECTION))
        return undefined;
      // Refresh first: a pod that has just been bound holds the claim too.
      await pods.refresh();
      return { claim, users: usersOf(key) };
    },
    plan: planProtection,
  });
}
