// The claims of one ordinal. The retention policy only sets their owners: the garbage collector deletes them.
import { normal, warning } from "#component/event-recorder";
import { controlledBy, isTerminating, sameJson } from "#kube/meta";
import { persistentVolumeClaims } from "#kube/resources";
import type { OwnerReference, PersistentVolumeClaim, Pod, StatefulSet } from "#kube/types";
import { create, event, patchMetadata, type Action } from "../shared/actions.ts";
import { claimPrefixOf, isWanted, podNameOf } from "./identity.ts";

export interface Storage {
  readonly set: StatefulSet;
  readonly claimNamed: (name: string) => PersistentVolumeClaim | undefined;
}

interface Slot {
  readonly template: PersistentVolumeClaim;
  readonly name: string;
  readonly claim?: PersistentVolumeClaim;
}

const slotsAt = ({ set, claimNamed }: Storage, ordinal: number): Slot[] =>
  (set.spec.volumeClaimTemplates ?? []).map((template) => {
    const name = `${claimPrefixOf(set, template)}-${ordinal}`;
    return { template, name, claim: claimNamed(name) };
  });

const refersTo = (owner: OwnerReference, kind: string, name: string): boolean =>
  owner.kind === kind && owner.name === name;

function ownersByPolicy(set: StatefulSet, ordinal: number, pod?: Pod): OwnerReference[] {
  const { whenDeleted, whenScaled } = set.spec.persistentVolumeClaimRetentionPolicy ?? {};
  if (pod && whenScaled === "Delete" && !isWanted(set, ordinal)) return [controlledBy(pod)];
  return whenDeleted === "Delete" ? [controlledBy(set)] : [];
}

/** Whether a claim is about to go with the ordinal's last pod, so that a new pod must wait for a new one. */
export function hasDoomedClaim(storage: Storage, ordinal: number): boolean {
  const podName = podNameOf(storage.set, ordinal);
  return slotsAt(storage, ordinal).some(
    ({ claim }) =>
      claim &&
      (isTerminating(claim) ||
        claim.metadata.ownerReferences?.some((owner) => refersTo(owner, "Pod", podName))),
  );
}

export function createMissingClaims(storage: Storage, ordinal: number): Action[] {
  const { set } = storage;
  const missing = slotsAt(storage, ordinal).filter(({ claim }) => !claim);
  return missing.map(({ template: { metadata, spec }, name }) => {
    const [podName, setName] = [podNameOf(set, ordinal), set.metadata.name];
    const draft = {
      metadata: {
        namespace: set.metadata.namespace,
        name,
        labels: { ...metadata.labels, ...set.spec.selector.matchLabels },
        annotations: metadata.annotations,
        finalizers: metadata.finalizers,
        ownerReferences: ownersByPolicy(set, ordinal),
      },
      spec,
    };
    const success = `create Claim ${name} Pod ${podName} in StatefulSet ${setName} success`;
    const failure = `create Claim ${name} for Pod ${podName} in StatefulSet ${setName} failed error`;
    return {
      ...create(persistentVolumeClaims, draft),
      onDone: () => [event(set, normal("SuccessfulCreate", success))],
      onRefused: (message) => [event(set, warning("FailedCreate", `${failure}: ${message}`))],
    };
  });
}

export function applyRetention(storage: Storage, ordinal: number, pod: Pod): Action[] {
  const { set } = storage;
  const isOurs = (owner: OwnerReference): boolean =>
    refersTo(owner, set.kind, set.metadata.name) || refersTo(owner, pod.kind, pod.metadata.name);
  return slotsAt(storage, ordinal).flatMap(({ claim }) => {
    if (!claim) return [];
    const owners = claim.metadata.ownerReferences ?? [];
    const ours = owners.filter(isOurs);
    // A namesake that is gone owned it, and it is the garbage collector's now.
    if (ours.some(({ uid }) => uid !== set.metadata.uid && uid !== pod.metadata.uid)) return [];
    const others = owners.filter((owner) => !isOurs(owner));
    const wanted = others.some(({ controller }) => controller) ? [] : ownersByPolicy(set, ordinal, pod);
    if (sameJson(ours, wanted)) return [];
    return [patchMetadata(persistentVolumeClaims, claim, { ownerReferences: [...others, ...wanted] })];
  });
}
