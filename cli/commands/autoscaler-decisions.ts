// Reads and formats the passes of an HPA, and the polls of a ScaledObject or ScaledJob.
import { formatTimestamp } from "#base/time";
import type { KubeClient } from "#client/kube-client";
import { deciderOf, describeDecision, groupRepeats } from "#diagnosis/hpa-decision-text";
import type { ClusterAccess } from "#driver/cluster-driver";
import { hpaNameOf, pollLogNameOf, scaledJobs, scaledObjects } from "#kube/keda/objects";
import { horizontalPodAutoscalers } from "#kube/resources";
import type { DecisionRecord } from "#protocol/messages/hpa-decisions";

const SPELLINGS = {
  HorizontalPodAutoscaler: /^(hpa|horizontalpodautoscalers?)$/,
  ScaledObject: /^(so|scaledobjects?)$/,
  ScaledJob: /^(sj|scaledjobs?)$/,
};

export interface Autoscaler {
  readonly kind: string;
  readonly name: string;
}

export function autoscalerIn(target: string): Autoscaler | undefined {
  const [, written = "", name = ""] = /^([a-z]+)\/([a-z0-9][a-z0-9.-]*)$/.exec(target) ?? [];
  const [kind] = Object.entries(SPELLINGS).find(([, spelling]) => spelling.test(written)) ?? [];
  return kind === undefined ? undefined : { kind, name };
}

/** The decisions of an autoscaler, oldest first. A ScaledObject's include those of its HPA. */
export async function decisionsOf(
  { kind, name }: Autoscaler,
  query: { readonly namespace: string; readonly sinceMs?: number; readonly last?: number },
  control: Pick<ClusterAccess["control"], "autoscalerDecisions">,
  api: Pick<KubeClient, "get">,
): Promise<DecisionRecord[]> {
  const object = { namespace: query.namespace, name };
  const read = (logName: string): Promise<DecisionRecord[]> =>
    control.autoscalerDecisions({ ...query, name: logName });
  if (kind === scaledObjects.kind) {
    const names = [pollLogNameOf(kind, name), hpaNameOf(await api.get(scaledObjects, object))];
    return (await Promise.all(names.map(read))).flat().sort((a, b) => a.atMs - b.atMs);
  }
  const isJob = kind === scaledJobs.kind;
  const records = await read(isJob ? pollLogNameOf(kind, name) : name);
  // An empty result does not show whether the object exists, so this read fails if the name is wrong.
  if (records.length === 0) await api.get<unknown>(isJob ? scaledJobs : horizontalPodAutoscalers, object);
  return records;
}

/** Consecutive passes of one autoscaler with the same outcome are shown once, with the latest one's arithmetic. */
export function decisionsText(records: readonly DecisionRecord[]): string {
  const hasSeveralDeciders = new Set(records.map(deciderOf)).size > 1;
  const counts = new Map(groupRepeats(records).map((passes) => [passes.at(-1), passes.length]));
  const linesOf = (record: DecisionRecord): string[] => {
    const count = counts.get(record);
    if (count === undefined) return [];
    const { summary, steps } = describeDecision(record);
    const decider = hasSeveralDeciders ? `${record.poll ? "KEDA" : "HPA "}  ` : "";
    const repeats = count > 1 ? ` (${count} ${record.poll ? "polls" : "passes"})` : "";
    return [
      `${formatTimestamp(record.atMs)}  ${decider}${summary}${repeats}`,
      ...steps.map((step) => `    ${step}`),
    ];
  };
  return records.flatMap(linesOf).join("\n");
}
