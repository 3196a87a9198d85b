import { groupBy } from "#base/collections";
import type { KubeObject } from "#kube/types";

/** `stuck` needs a change, `waiting` may pass by itself, and a `warning` blocks nothing now. */
type Severity = "stuck" | "waiting" | "warning";

export type Cause =
  | "component-down"
  | "component-impaired"
  | "traffic-fault"
  | "disk-full"
  | "no-leader"
  | "other-leader"
  | "api-unreadable"
  | "not-reconciled"
  | "unscheduled"
  | "scheduling-gated"
  | "no-fitting-node"
  | "bad-image"
  | "bad-config"
  | "sandbox"
  | "volume"
  | "unbound-claim"
  | "starting"
  | "failing-probe"
  | "readiness-gate"
  | "rbac"
  | "throttled"
  | "crash"
  | "hang"
  | "injected-fault"
  | "oom-kill"
  | "evicted"
  | "pod-failed"
  | "terminating"
  | "finalizer"
  | "lost-node"
  | "node-shutdown"
  | "node-pressure"
  | "cordoned"
  | "quota"
  | "create-refused"
  | "webhook"
  | "budget"
  | "hpa-blind"
  | "hpa-limited"
  | "hpa-off"
  | "keda-refused"
  | "keda-paused"
  | "keda-cooldown"
  | "keda-at-zero"
  | "trigger-failed"
  | "trigger-stand-in"
  | "descheduled"
  | "descheduler-loop"
  | "not-descheduled"
  | "uneven-spread"
  | "rollout-paused"
  | "rollout-stalled"
  | "rollout-held"
  | "rolling-out"
  | "job-failed"
  | "suspended"
  | "selects-nothing"
  | "bad-route"
  | "route-unknown"
  | "route-note"
  | "policy-blocked"
  | "policy-may-block"
  | "policy-unenforced"
  | "policy-note"
  | "no-ready-endpoint"
  | "wrong-port";

/** A reason why an object is not in its desired state, or may not stay in it. */
export interface Finding {
  readonly cause: Cause;
  readonly severity: Severity;
  /** The objects from the subject down to the cause, such as `replicaset/web-5d`, `pod/web-5d-x`, `container/app`. */
  readonly path: readonly string[];
  /** The other pods that have the same finding. */
  readonly alike?: readonly string[];
  readonly summary: string;
  readonly evidence: readonly string[];
  /** The changes that would remove the cause. */
  readonly changes: readonly string[];
}

export interface Diagnosis {
  /** `kind/name`, with the kind in lower case. */
  readonly subject: string;
  readonly namespace?: string;
  /** `unknown` means that the objects could not be read. */
  readonly state: "fine" | "waiting" | "stuck" | "unknown";
  /** The subject's status in a few words, such as `2 of 3 pods are ready`. */
  readonly standing: string;
  /** The most severe first, and causes before their effects. */
  readonly findings: readonly Finding[];
}

/** The part of a diagnosis that depends on the subject's kind. */
export type Assessment = Pick<Diagnosis, "standing" | "findings">;

/** A line of text, or a falsy value if there is nothing to say. */
export type OptionalLine = string | false | undefined;

const presentLines = (lines: readonly OptionalLine[]): string[] => [
  ...new Set(lines.flatMap((line) => line || [])),
];

const ofSeverity =
  (severity: Severity) =>
  (
    cause: Cause,
    summary: string,
    evidence: readonly OptionalLine[] = [],
    changes: readonly OptionalLine[] = [],
  ): Finding => ({
    cause,
    severity,
    path: [],
    summary,
    evidence: presentLines(evidence),
    changes: presentLines(changes),
  });

export const stuck = ofSeverity("stuck");
export const waiting = ofSeverity("waiting");
export const warning = ofSeverity("warning");

export const asWarning = (finding: Finding): Finding => ({ ...finding, severity: "warning" });
/** A finding's summary as part of a sentence. Acronyms and the names of kinds keep their capitals. */
export const asClause = ({ summary }: Pick<Finding, "summary">): string =>
  /^(\w+[A-Z]|Service|Ingress|Gateway|Secret)/.test(summary)
    ? summary
    : summary.charAt(0).toLowerCase() + summary.slice(1);

export const isStuck = ({ severity }: Finding): boolean => severity === "stuck";
export const isBlocking = ({ severity }: Finding): boolean => severity !== "warning";

export const pathStepOf = (kind: string, { metadata }: Pick<KubeObject, "metadata">): string =>
  `${kind}/${metadata.name}`;

/**
 * Puts an object at the start of each finding's path. A finding on a component keeps its path, as no object owns a
 * component.
 */
export const withPathPrefix = (step: string, findings: readonly Finding[]): Finding[] =>
  findings.map((finding) =>
    finding.path[0]?.startsWith("component/") ? finding : { ...finding, path: [step, ...finding.path] },
  );

const RANK: Readonly<Record<Severity, number>> = { stuck: 0, waiting: 1, warning: 2 };
const isPodStep = (step: string): boolean => step.startsWith("pod/");

/** Merges the findings that differ only in their pod, and sorts them with the most severe first. */
export function mergeAlike(findings: readonly Finding[]): Finding[] {
  const groups = groupBy(
    findings.toSorted((a, b) => RANK[a.severity] - RANK[b.severity]),
    ({ summary, path }) => JSON.stringify([summary, path.filter((step) => !isPodStep(step))]),
  );
  return [...groups.values()].map((group) => {
    const [first] = group;
    const pods = new Set(group.map(({ path }) => path.find(isPodStep)));
    const alike = [...pods].slice(1).flatMap((pod) => pod ?? []);
    return alike.length > 0 ? { ...first, alike } : first;
  });
}
