// Decides how pods, nodes and workloads are doing, from their objects and from what kubedrill knows to be true.
import type { Tone } from "#charts/model";
import { plural } from "#base/words";
import { showsOutage } from "#faults/verbs";
import { canServe, countWords, hasEnded, POD_STATES, statesIn, totalIn } from "../pod-states.ts";
import type { Counts, PodState } from "../pod-states.ts";
import type { Health, NodeRow } from "../protocol.ts";
import { worstOf } from "../tones.ts";
import { isOutage } from "./processes.ts";
import type { JobProgress, OwnerSummary, Rollout } from "./summaries.ts";

/** What is true of a pod, and is not in its object. */
export interface PodFacts {
  readonly isOnLostNode?: boolean;
  /** The types of the faults that are injected into its containers. */
  readonly injected?: readonly string[];
  /** The faults on all traffic to it, each with its verb first. */
  readonly trafficFaults?: readonly string[];
  readonly hasJustRestarted?: boolean;
}

export function podStateOf(inObject: PodState, facts: PodFacts): PodState {
  const { isOnLostNode, injected = [], trafficFaults = [], hasJustRestarted } = facts;
  if (hasEnded(inObject) || inObject === "terminating") return inObject;
  if (isOnLostNode) return "lost";
  if (injected.includes("hang")) return "hung";
  if (trafficFaults.some((fault) => fault.startsWith("partition"))) return "cutOff";
  if (inObject !== "ready") return inObject;
  if (injected.length + trafficFaults.length > 0) return "impaired";
  return hasJustRestarted ? "restarted" : "ready";
}

/** Whether a node's pods cannot answer. They go on running without their agent, and while their runtime is frozen. */
export const losesPods = (problems: readonly string[]): boolean =>
  showsOutage(problems.filter((problem) => !problem.startsWith("agent ") && problem !== "runtime paused"));

export function nodeHealth({
  problems,
  condition,
  flags,
}: Pick<NodeRow, "problems" | "condition" | "flags">): Health {
  if (problems.includes("provisioning")) return { tone: "busy", text: "Being provisioned" };
  const isUnnoticed = condition === "Ready" && showsOutage(problems);
  const words = [...problems, isUnnoticed ? "still Ready to Kubernetes" : condition, ...flags];
  const text = capitalized(words.filter(Boolean).join(", ").replace("shutting-down", "shutting down"));
  if (problems.some(isOutage) || (condition && condition !== "Ready")) return { tone: "bad", text };
  if (problems.length + flags.length > 0) return { tone: "warn", text };
  return condition ? { tone: "good", text } : { tone: "idle", text: "Its processes run" };
}

export const capitalized = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** The states that are worth a word. A pod that has ended has been replaced, or is its Job's concern. */
const notableIn = (counts: Counts): PodState[] =>
  statesIn(counts).filter((state) => !hasEnded(state) && state !== "ready" && state !== "terminating");

/** The tone of the worst pod, if that is worse than `least`, and a text that counts all such pods. */
function withPods(least: Tone, text: string, counts: Counts): Health {
  const notable = notableIn(counts);
  return {
    tone: worstOf(least, ...notable.map((state) => POD_STATES[state].tone)),
    text: [text, countWords(counts, notable)].filter(Boolean).join(", "),
  };
}

function jobHealth({ phase, succeeded, completions, failures, reason }: JobProgress, counts: Counts): Health {
  const done = `${succeeded} of ${completions} done`;
  if (phase === "complete") return { tone: "idle", text: `Completed, ${done}` };
  if (phase === "failed") return { tone: "bad", text: `Failed${reason ? ` (${reason})` : ""}, ${done}` };
  if (phase === "suspended") return { tone: "warn", text: `Suspended, ${done}` };
  const hasPods = totalIn(counts, (state) => !hasEnded(state)) > 0;
  const text = `${hasPods ? "Running" : "Waiting for a pod"}, ${done}`;
  if (failures > 0) return withPods("warn", `${text}, ${plural(failures, "failure")}`, counts);
  return withPods("busy", text, counts);
}

/** A CronJob or a ScaledJob is doing as well as its last Job that ended, and as the pods that run now. */
function jobSourceHealth(isSuspended: boolean, jobs: readonly JobProgress[], counts: Counts): Health {
  const running = jobs.filter(({ phase }) => phase === "running");
  const last = jobs
    .filter(({ phase }) => phase === "complete" || phase === "failed")
    .sort((a, b) => a.createdAt.localeCompare(b.createdAt))
    .at(-1);
  const isRetrying = running.some(({ failures }) => failures > 0);
  const parts: [boolean, Tone, string][] = [
    [isSuspended, "warn", "suspended"],
    [
      running.length > 0,
      isRetrying ? "warn" : "busy",
      `${plural(running.length, "Job")} ${isRetrying ? "retrying" : "running"}`,
    ],
    [last?.phase === "failed", "bad", "last Job failed"],
    [last?.phase === "complete", "idle", "last Job completed"],
    [jobs.length === 0, "idle", "no Job yet"],
  ];
  const held = parts.filter(([holds]) => holds);
  const text = capitalized(held.map(([, , words]) => words).join(", "));
  return withPods(worstOf(...held.map(([, tone]) => tone)), text, counts);
}

function rolloutHealth({ oldPods, heldBy }: Rollout, ready: Health): Health {
  const progress = `${oldPods > 0 ? `, ${plural(oldPods, "old pod")} left` : ""}. ${ready.text}`;
  if (heldBy === "its deadline") return { tone: "bad", text: `Rollout past its deadline${progress}` };
  if (heldBy) return { tone: worstOf("warn", ready.tone), text: `Rollout held by ${heldBy}${progress}` };
  if (ready.tone === "bad") return { tone: "bad", text: `Rollout stuck${progress}` };
  return { tone: worstOf("busy", ready.tone), text: `Rolling out${progress}` };
}

/** `jobs` are those that the workload has made. */
export function workloadHealth(
  workload: Pick<OwnerSummary, "kind" | "desired" | "isUnobserved" | "rollout" | "job" | "jobSource">,
  counts: Counts,
  jobs: readonly JobProgress[] = [],
): Health {
  const { kind, desired, isUnobserved, rollout, job, jobSource } = workload;
  if (job) return jobHealth(job, counts);
  if (jobSource) return jobSourceHealth(jobSource.isSuspended, jobs, counts);
  const serving = totalIn(counts, canServe);
  // A short workload with no pod to blame lacks pods that its controller has not made, or was not allowed to.
  const missing = desired - totalIn(counts, (state) => !hasEnded(state) && state !== "terminating");
  const text = `${serving} of ${desired} ready${missing > 0 && !isUnobserved ? `, ${missing} missing` : ""}`;
  const ready = withPods(missing > 0 && !isUnobserved ? "warn" : "good", text, counts);
  if (isUnobserved)
    return { tone: worstOf("busy", ready.tone), text: `Waiting for its controller. ${ready.text}` };
  if (rollout) return rolloutHealth(rollout, ready);
  if (desired > 0 || ready.tone !== "good") return ready;
  return kind === "DaemonSet"
    ? { tone: "warn", text: "Matches no node" }
    : { tone: "idle", text: "Scaled to zero" };
}

/** The health of a pod that has no controller, or of the pods of a kind that the page does not watch. */
export function podsHealth(counts: Counts): Health {
  const tones = statesIn(counts).map((state) => POD_STATES[state].tone);
  return { tone: worstOf(...tones), text: countWords(counts) };
}
