// What all owners of pods have in common.
import { plural } from "#base/words";
import { isPodActive, isPodReady } from "#kube/pods";
import type { KubeObject, Pod } from "#kube/types";
import { componentFindings } from "./components.ts";
import { asWarning, isBlocking, stuck, waiting, type Finding, type OptionalLine } from "./finding.ts";
import { kubectl } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

export interface Owner extends Pick<KubeObject, "metadata"> {
  readonly status: { readonly observedGeneration?: number };
}

const readyCount = (pods: readonly Pod[]): number =>
  pods.filter((pod) => isPodActive(pod) && isPodReady(pod)).length;

export const readinessText = (pods: readonly Pod[], wanted: number): string =>
  wanted === 0 && readyCount(pods) === 0
    ? "it wants no pods"
    : `${readyCount(pods)} of ${plural(wanted, "pod")} shown as ready`;

/** `undone` is evidence of work that the controllers owe the object. Without any, their absence only warns. */
export function controllerFindings(
  view: SnapshotView,
  { metadata, status }: Owner,
  undone?: OptionalLine,
): Finding[] {
  const { generation = 0 } = metadata;
  const { observedGeneration = 0 } = status;
  const unseen =
    observedGeneration < generation &&
    `its spec is at generation ${generation}, and its controller has seen ${observedGeneration || "none"}`;
  const owed = [unseen, undone].flatMap((line) => line || []);
  const trouble = componentFindings(view, "controllers");
  if (owed.length === 0) return trouble.map(asWarning);
  if (trouble.some(isBlocking))
    return trouble.map((each) => ({ ...each, evidence: [...each.evidence, ...owed] }));
  return [...trouble, ...(unseen ? [waiting("not-reconciled", "Its controller has yet to act", owed)] : [])];
}

export const podCountMismatch = (have: number, wanted: number): OptionalLine =>
  have !== wanted && `it has ${plural(have, "pod")} and wants ${wanted}`;

/** For an owner that lacks pods. `standing` is the refusal in its conditions, which outlives events. */
export function refusalFindings(
  view: SnapshotView,
  owner: Pick<KubeObject, "metadata">,
  standing?: string,
): Finding[] {
  const latest = view.event(owner, ["FailedCreate", "SuccessfulCreate"]);
  const failure = view.event(owner, ["FailedCreate"]);
  // Timestamps are whole seconds, and a batch's refusals come in the same second as its successes.
  const isCurrent = failure !== undefined && failure.lastTimestamp === latest?.lastTimestamp;
  const message = standing ?? (isCurrent ? failure.message : undefined);
  if (message === undefined) return [];
  const evidence = [view.quote(failure) ?? message];
  const [, how, quota] = /(exceeded|failed) quota: ([a-z0-9.-]+)/.exec(message) ?? [];
  if (quota === undefined) {
    const change = "Correct the pod template, or create what the message names.";
    return [stuck("create-refused", "The API server refuses its pods", evidence, [change])];
  }
  const change =
    how === "failed"
      ? "Give every container the requests and limits that the message lists, or add a LimitRange with defaults."
      : `Raise the quota (${kubectl(owner, `describe quota ${quota}`)}), or lower the pods' requests or number. A rollout needs room for its surge too.`;
  return [stuck("quota", `ResourceQuota ${quota} refuses its pods`, evidence, [change])];
}

/** Where nothing else explains why an owner is short of what it wants. */
export const withProgressFinding = (
  findings: readonly Finding[],
  evidence: OptionalLine,
): readonly Finding[] =>
  evidence && !findings.some(isBlocking)
    ? [...findings, waiting("rolling-out", "Its controller is still at work", [evidence])]
    : findings;
