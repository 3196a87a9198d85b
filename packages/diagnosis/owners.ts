// The findings that all owners of pods have in common.
import { plural } from "#base/words";
import { isPodActive, isPodReady } from "#kube/pods";
import type { KubeObject, Pod } from "#kube/types";
import { componentFindings } from "./components.ts";
import { asWarning, isBlocking, stuck, waiting, type Finding, type OptionalLine } from "./finding.ts";
import { kubectl } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";
import { admissionRefusal } from "./webhooks.ts";

export interface Owner extends Pick<KubeObject, "metadata"> {
  readonly status: { readonly observedGeneration?: number };
}

const readyCount = (pods: readonly Pod[]): number =>
  pods.filter((pod) => isPodActive(pod) && isPodReady(pod)).length;

export const readinessText = (pods: readonly Pod[], wanted: number): string =>
  wanted === 0 && readyCount(pods) === 0
    ? "it wants no pods"
    : `${readyCount(pods)} of ${plural(wanted, "pod")} shown as ready`;

/** Counts old and new pods apart, as the old ones can make a rollout that gets nowhere look complete. */
export function rolloutText(pods: readonly Pod[], outdated: readonly Pod[], wanted: number): string {
  if (!outdated.some(isPodActive)) return readinessText(pods, wanted);
  const [all, old] = [readyCount(pods), readyCount(outdated)];
  return `${all - old} of ${plural(wanted, "new pod")} and ${plural(old, "old pod")} shown as ready`;
}

/**
 * The findings on the controllers. `pendingWork` is evidence of work that they have yet to do on the object. Without
 * any, a controller that is down is only a warning.
 */
export function controllerFindings(
  view: SnapshotView,
  { metadata, status }: Owner,
  pendingWork?: OptionalLine,
): Finding[] {
  const { generation = 0 } = metadata;
  const { observedGeneration = 0 } = status;
  const unseen =
    observedGeneration < generation &&
    `its spec is at generation ${generation}, and its controller has seen ${observedGeneration || "none"}`;
  const evidence = [unseen, pendingWork].flatMap((line) => line || []);
  const onComponent = componentFindings(view, "controllers");
  if (evidence.length === 0) return onComponent.map(asWarning);
  if (onComponent.some(isBlocking))
    return onComponent.map((each) => ({ ...each, evidence: [...each.evidence, ...evidence] }));
  return [
    ...onComponent,
    ...(unseen ? [waiting("not-reconciled", "Its controller has yet to act", evidence)] : []),
  ];
}

export const podCountMismatch = (have: number, wanted: number): OptionalLine =>
  have !== wanted && `it has ${plural(have, "pod")} and wants ${wanted}`;

/**
 * The findings on an owner whose pods the API server refuses. `fromCondition` is the refusal in its conditions, which
 * outlives events.
 */
export function refusalFindings(
  view: SnapshotView,
  owner: Pick<KubeObject, "metadata">,
  fromCondition?: string,
): Finding[] {
  const latest = view.event(owner, ["FailedCreate", "SuccessfulCreate"]);
  const failure = view.event(owner, ["FailedCreate"]);
  // Timestamps are whole seconds, and a batch's refusals come in the same second as its successes.
  const isCurrent = failure !== undefined && failure.lastTimestamp === latest?.lastTimestamp;
  const message = fromCondition ?? (isCurrent ? failure.message : undefined);
  if (message === undefined) return [];
  const evidence = [view.quote(failure) ?? message];
  const byAdmission = admissionRefusal(view, owner, message, evidence);
  if (byAdmission) return [byAdmission];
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

/**
 * Adds a finding that the controller is still working, if nothing else explains why an owner is not in its desired
 * state.
 */
export const withProgressFinding = (
  findings: readonly Finding[],
  evidence: OptionalLine,
): readonly Finding[] =>
  evidence && !findings.some(isBlocking)
    ? [...findings, waiting("rolling-out", "Its controller is still working on it", [evidence])]
    : findings;
