// A program of the user's, such as a real kube-scheduler, can hold a Lease in place of kubedrill's replicas.
import { isOwnHolderIdentity, LEASE_OF_GROUP } from "#protocol/names/component-names";
import { warning, type Finding } from "./finding.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** Kubernetes' default, for a Lease that states none. */
const LEASE_DURATION_SECONDS = 15;

interface Holder {
  readonly identity: string;
  readonly evidence: string;
}

/** The holder of a Lease, if that is a program other than kubedrill's and still renews it. */
function otherHolderOf(view: SnapshotView, name: string): Holder | undefined {
  const { spec } = view.snapshot.leases?.find(({ metadata }) => metadata.name === name) ?? {};
  const { holderIdentity: identity, renewTime, leaseDurationSeconds = LEASE_DURATION_SECONDS } = spec ?? {};
  if (!identity || isOwnHolderIdentity(identity) || !renewTime) return undefined;
  if (view.msSince(renewTime) > leaseDurationSeconds * 1000) return undefined;
  return {
    identity,
    evidence: `the Lease kube-system/${name} is held by ${identity}, and was renewed ${view.age(renewTime)} ago`,
  };
}

const PROGRAMS = { controllers: "controller manager", scheduler: "scheduler", hpa: "autoscaler" };

/**
 * The finding on a group with no working leader, if another program leads in its place. `replicas` describes its
 * replicas.
 */
export function otherLeaderFinding(
  view: SnapshotView,
  group: keyof typeof LEASE_OF_GROUP,
  replicas: readonly string[],
): Finding | undefined {
  const holder = otherHolderOf(view, LEASE_OF_GROUP[group]);
  if (holder) {
    return warning(
      "other-leader",
      `Another ${PROGRAMS[group]} holds the Lease, and does the work of kubedrill's ${group}`,
      [holder.evidence, ...replicas],
      [`If work is left undone, read the log of ${holder.identity}. To hand the work back, stop it.`],
    );
  }
  // A real kube-controller-manager has the HPA's controller in it.
  const manager = group === "hpa" && otherHolderOf(view, LEASE_OF_GROUP.controllers);
  if (!manager) return undefined;
  return warning(
    "other-leader",
    "No replica of kubedrill's hpa leads, so autoscalers act only if the other controller manager runs them",
    [manager.evidence, ...replicas],
    [`If no autoscaler acts, read the log of ${manager.identity}.`],
  );
}
