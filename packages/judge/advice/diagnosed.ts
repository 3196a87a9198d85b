// Advice for a workload that did not become ready, from its diagnosis.
import { isBlocking, isStuck, type Cause, type Diagnosis, type Finding } from "#diagnosis/finding";
import type { Advice, Timeline, Window } from "#record/record";
import { localDataAdvice, localDataOf } from "./replicas.ts";
import { restartAdvice } from "./restarts.ts";
import { containerWords, podSpecPatch, specOf, specPatch, type Workload } from "./workloads.ts";

const SETTINGS: Partial<Record<Cause, string>> = {
  "bad-image": "image",
  volume: "volumes",
  "unbound-claim": "PersistentVolumeClaim",
  "scheduling-gated": "schedulingGates",
  quota: "ResourceQuota",
  rbac: "Role",
  "rollout-paused": "paused",
};
const NEEDED_KINDS = ["Secret", "ConfigMap", "ServiceAccount"];
/** The causes that follow from another cause, or that do not keep a workload from being ready. */
const SECONDARY_CAUSES: readonly Cause[] = [
  "rollout-stalled",
  "rolling-out",
  "starting",
  "terminating",
  "job-failed",
  "hpa-blind",
  "hpa-limited",
  "hpa-off",
  "keda-refused",
  "trigger-failed",
  "budget",
];
/** The causes that the timeline's restarts explain better than a diagnosis of one moment does. */
const EXIT_CAUSES: readonly Cause[] = ["crash", "oom-kill"];

/**
 * Rewords a change of `why` for a report. `why` suggests commands for a cluster that is gone by the time a report is
 * read.
 */
const forReport = (change: string): string =>
  change
    .replace(
      /,? (or )?add a node with `kubedrill node add`/i,
      ", or give the cluster file more or larger nodes",
    )
    .replace(/ \(`kubectl [^`]*`\)/, "")
    .replace(
      /^If that is too long, read `kubectl logs[^`]*`\./,
      "Find in its log what it waits for. One that should keep running needs restartPolicy: Always.",
    )
    .replace(/^Read `kubectl logs[^`]*`\./, "Fix the error that its log shows.")
    .replace(
      / (The pod then starts by itself|A failed Job never runs again[^.]*|A claim's class cannot be edited[^.]*)\./,
      "",
    );

export const adviceOf = (of: string, { cause, summary, evidence, changes }: Finding): Advice => ({
  of,
  because: summary,
  evidence,
  setting:
    SETTINGS[cause] ?? (cause === "failing-probe" ? /(\w+Probe):/.exec(evidence.join(" "))?.[1] : undefined),
  change: forReport(changes.join(" ")),
});

function lackOfRoomText({ cause }: Finding): string {
  if (cause === "quota") return "its quota allows no more";
  return cause === "volume" ? "the old one holds its volume" : "no node fits one more";
}

/** The advice for a rollout that needs room for a new pod before it may end the old pod that holds that room. */
function deadlockAdvice(workload: Workload, findings: readonly Finding[]): Advice | undefined {
  const { target: of, kind } = workload;
  const blocker = findings.find(
    ({ cause, evidence }) =>
      cause === "no-fitting-node" || cause === "quota" || evidence.join().includes("Multi-Attach"),
  );
  if (kind !== "Deployment" || !blocker || !findings.some(({ summary }) => /stalled, with/.test(summary)))
    return undefined;
  const because = `A rollout cannot start a new pod before it ends an old one, as ${lackOfRoomText(blocker)}`;
  const data = localDataOf(workload);
  if (data?.kind === "disk") return localDataAdvice(workload, data, because);
  const { replicas = 1 } = specOf(workload);
  const strategy = { rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } };
  return {
    of,
    because,
    evidence: [blocker.summary, ...blocker.evidence.slice(0, 1)],
    setting: "strategy.rollingUpdate.maxUnavailable",
    change:
      replicas > 1
        ? "Set maxUnavailable to 1 and maxSurge to 0, or make room for one more pod."
        : "Make room for one more pod.",
    patches: replicas > 1 ? [specPatch(workload, { strategy })] : undefined,
  };
}

/** The advice for findings whose fix depends on the manifests, which a diagnosis does not propose changes to. */
function specificAdvice(workload: Workload, { cause, evidence, changes }: Finding): Advice | undefined {
  const { target: of, podSpec } = workload;
  const [, noun, name] =
    /\b(secret|configmap|serviceaccount)s? "([^"]+)" not found/i.exec(evidence.join("\n")) ?? [];
  if (noun !== undefined) {
    const kind = NEEDED_KINDS.find((each) => each.toLowerCase() === noun.toLowerCase());
    const change = "Add it to the manifests, in the same namespace, or correct the name.";
    return { of, because: `It needs ${kind} ${name}, which does not exist`, evidence, setting: kind, change };
  }
  if (
    cause === "create-refused" &&
    /(maximum|minimum) \S+ usage per|limit to request ratio/.test(evidence.join())
  ) {
    const change = "Bring its requests and limits within the LimitRange, or widen the LimitRange.";
    return { of, because: "A LimitRange refuses its pods", evidence, setting: "resources", change };
  }
  const hooked = podSpec.containers.find(({ lifecycle }) => lifecycle?.postStart);
  if (cause === "starting" && changes.length === 0 && hooked) {
    const because = `The postStart hook of ${containerWords(workload, hooked.name)} does not return`;
    return {
      of,
      because,
      evidence,
      setting: "lifecycle.postStart",
      change: "Make the hook return: the container counts as running only then.",
    };
  }
  const strict = podSpec.topologySpreadConstraints?.filter(
    (each) => each.whenUnsatisfiable === "DoNotSchedule" && each.nodeTaintsPolicy !== "Honor",
  );
  if (
    !strict?.length ||
    !/topology spread(?!.*missing required label)/.test(evidence[0] ?? "") ||
    !/unschedulable|untolerated/.test(evidence[0] ?? "")
  )
    return undefined;
  return {
    of,
    because: "Its spread counts a drained or lost node as an empty one, so a pod stays Pending",
    evidence: evidence.slice(0, 1),
    setting: "topologySpreadConstraints",
    change: "Set nodeTaintsPolicy: Honor, or whenUnsatisfiable: ScheduleAnyway.",
    patches: [
      podSpecPatch(workload, {
        topologySpreadConstraints: strict.map(({ topologyKey }) => ({
          topologyKey,
          nodeTaintsPolicy: "Honor",
        })),
      }),
    ],
  };
}

export function diagnosedAdvice(
  workload: Workload,
  timeline: Timeline,
  window: Window,
  diagnosis?: Diagnosis,
): Advice[] {
  // A hang is the fault that was tried, and the advice on probes comes from what followed it.
  const findings = (diagnosis?.findings ?? []).filter((each) => isBlocking(each) && each.cause !== "hang");
  const deadlock = deadlockAdvice(workload, findings);
  if (deadlock) return [deadlock];
  const shared = findings.find(({ evidence }) => /Multi-Attach|ReadWriteOncePod/.test(evidence.join()));
  if (shared) {
    const because = "Its pods cannot all mount one disk";
    const change =
      "Make the claim ReadWriteMany if they can share files safely. Otherwise use a StatefulSet, with a disk for each member.";
    return [{ of: workload.target, because, evidence: shared.evidence, setting: "accessModes", change }];
  }
  const ofRestarts = restartAdvice(workload, timeline, window);
  const isCovered = ({ cause }: Finding): boolean =>
    ofRestarts.length > 0 && (EXIT_CAUSES.includes(cause) || cause === "failing-probe");
  const causes = findings.filter(
    (finding) => !SECONDARY_CAUSES.includes(finding.cause) && !isCovered(finding),
  );
  // A Job that ran out of time has no other cause to show.
  const starting = findings.filter(({ cause }) => cause === "starting");
  // A failing trigger keeps pods from being made, and not from starting.
  const stuck = findings.filter(
    (each) => isStuck(each) && (each.cause !== "trigger-failed" || starting.length === 0),
  );
  const fallback = stuck.length > 0 ? stuck : starting;
  const shown = causes.length + ofRestarts.length > 0 ? causes : fallback;
  return [
    ...ofRestarts,
    ...shown.map((finding) => specificAdvice(workload, finding) ?? adviceOf(workload.target, finding)),
  ];
}
