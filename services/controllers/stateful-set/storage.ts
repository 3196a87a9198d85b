// The PersistentVolumeClaims of a StatefulSet's ordinals. The retention policy only sets their owners: the garbage
// collector deletes them.
// Upstream: pkg/controller/statefulset/stateful_pod_control.go.
import { normal, warning } from "#component/event-recorder";
import { controlledBy, isTerminating, sameJson } from "#kube/meta";
import { persistentVolumeClaims } from "#kube/resources";
import type { OwnerReference, PersistentVolumeClaim, Pod, StatefulSet } from "#kube/types";
import { create, event, patchMetadata, type Action } from "../shared/actions.ts";
import { claimPrefixOf, isWanted, podNameOf } from "./identity.ts";

export interface ClaimLookup {
  readonly set: StatefulSet;
  readonly claimNamed: (name: string) => PersistentVolumeClaim | undefined;
}

interface OrdinalClaim {
  readonly template: PersistentVolumeClaim;
  readonly name: string;
  readonly claim?: PersistentVolumeClaim;
}

const claimsAt = ({ set, claimNamed }: ClaimLookup, ordinal: number): OrdinalClaim[] =>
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

/**
 * Whether a claim is about to be deleted with the ordinal's previous pod, so that a new pod must wait for a new
 * claim.
 */
export function hasStaleClaim(lookup: ClaimLookup, ordinal: number): boolean {
  const podName = podNameOf(lookup.set, ordinal);
  return claimsAt(lookup, ordinal).some(
    ({ claim }) =>
      claim &&
      (isTerminating(claim) ||
        claim.metadata.ownerReferences?.some((owner) => refersTo(owner, "Pod", podName))),
  );
}

export function createMissingClaims(lookup: ClaimLookup, ordinal: number): Action[] {
  const { set } = lookup;
  const missing = claimsAt(lookup, ordinal).filter(({ claim }) => !claim);
  return missing.map(({ template: { metadata, spec }, name }) => {
    const podName = podNameOf(set, ordinal);
    const setName = set.metadata.name;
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

export function applyRetention(lookup: ClaimLookup, ordinal: number, pod: Pod): Action[] {
  const { set } = lookup;
  const isOurs = (owner: OwnerReference): boolean =>
    refersTo(owner, set.kind, set.metadata.name) || refersTo(owner, pod.kind, pod.metadata.name);
  return claimsAt(lookup, ordinal).flatMap(({ claim }) => {
    if (!claim) return [];
    const owners = claim.metadata.ownerReferences ?? [];
    const ours = owners.filter(isOurs);
    // An earlier set or pod of the same name owned the claim, so the garbage collector will delete it.
    if (ours.some(({ uid }) => uid !== set.metadata.uid && uid !== pod.metadata.uid)) return [];
    const others = owners.filter((owner) => !isOurs(owner));
    const wanted = others.some(({ controller }) => controller) ? [] : ownersByPolicy(set, ordinal, pod);
    if (sameJson(ours, wanted)) return [];
    return [patchMetadata(persistentVolumeClaims, claim, { ownerReferences: [...others, ...wanted] })];
  });
}
