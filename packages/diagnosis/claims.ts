import type { PersistentVolumeClaim, Pod } from "#kube/types";
import { claimNameOf, classOf, requestedSize } from "#kube/volumes";
import { componentFindings } from "./components.ts";
import { isStuck, stuck, withPathPrefix, waiting, type Assessment, type Finding } from "./finding.ts";
import type { SnapshotView } from "./snapshot-view.ts";

const FAILURES = ["ProvisioningFailed", "FailedBinding", "VolumeMismatch", "ClaimLost", "ClaimMisbound"];

function claimFindings(view: SnapshotView, claim: PersistentVolumeClaim): Finding[] {
  const { name } = claim.metadata;
  const { phase } = claim.status;
  if (phase === "Bound") return [];
  const wants = `it asks for ${requestedSize(claim)}, ${claim.spec.accessModes?.join(" and ")}, of ${classOf(claim) ? `class ${classOf(claim)}` : "no class"}`;
  const failure = view.event(claim, [...FAILURES, "ExternalProvisioning"]);
  if (failure || phase === "Lost") {
    const summary = `Claim ${name} ${phase === "Lost" ? "has lost its volume" : "is not bound to a volume"}`;
    const change =
      "Name a storageClassName that `kubectl get storageclass` lists, or create a PersistentVolume that matches. A claim's class cannot be edited, so recreate the claim.";
    return [stuck("unbound-claim", summary, [view.quote(failure), wants], [change])];
  }
  const consumer = view.event(claim, ["WaitForFirstConsumer", "WaitForPodScheduled"]);
  const summary = `Claim ${name} waits for ${consumer ? "a pod that uses it to get a node" : "a volume"}`;
  return [
    ...componentFindings(view, "controllers"),
    waiting("unbound-claim", summary, [view.quote(consumer), wants]),
  ];
}

export const diagnoseClaim = (view: SnapshotView, claim: PersistentVolumeClaim): Assessment => ({
  standing: `it is ${claim.status.phase ?? "Pending"}`,
  findings: claimFindings(view, claim),
});

/** The findings on the claims that keep a pod from being scheduled. */
export function podClaimFindings(view: SnapshotView, pod: Pod): Finding[] {
  return (pod.spec.volumes ?? []).flatMap((volume) => {
    const name = claimNameOf(pod, volume);
    if (name === undefined || !view.snapshot.claims) return [];
    const claim = view.named("claims", { namespace: pod.metadata.namespace, name });
    if (claim)
      return withPathPrefix(`persistentvolumeclaim/${name}`, claimFindings(view, claim).filter(isStuck));
    if (volume.ephemeral) return [];
    const evidence = `volume ${volume.name} names it`;
    return [
      stuck(
        "unbound-claim",
        `Claim ${name} does not exist`,
        [evidence],
        ["Create it, or correct claimName."],
      ),
    ];
  });
}
