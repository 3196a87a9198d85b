// Upstream: pkg/printers/internalversion/printers.go.
import { sum } from "#base/collections";
import type { Moment } from "#base/time";
import { isConditionTrue } from "#kube/conditions";
import { isSidecarStatus, initProgressOf, readyText, statusText } from "#kube/pod-columns";
import type { Pod } from "#kube/types";
import { NONE, since, table, text, wide } from "../printing.ts";

function restartsText(pod: Pod, now: Moment): string {
  const { reached, initialized } = initProgressOf(pod);
  const counted = initialized
    ? [...reached.filter((status) => isSidecarStatus(pod, status)), ...(pod.status.containerStatuses ?? [])]
    : reached;
  const restarts = sum(counted, ({ restartCount }) => restartCount);
  const last = counted
    .flatMap(({ lastState }) => lastState?.terminated?.finishedAt ?? [])
    .sort()
    .at(-1);
  return restarts > 0 && last ? `${restarts} (${since(last, now)} ago)` : String(restarts);
}

function gatesText({ spec: { readinessGates = [] }, status }: Pod): string {
  const open = readinessGates.filter(({ conditionType }) =>
    isConditionTrue(status.conditions, conditionType),
  );
  return readinessGates.length > 0 ? `${open.length}/${readinessGates.length}` : NONE;
}

export const podColumns = table<Pod>(
  text("Ready", readyText),
  text("Status", statusText),
  text("Restarts", restartsText),
  wide("IP", ({ status }) => status.podIP || NONE),
  wide("Node", ({ spec }) => spec.nodeName || NONE),
  wide("Nominated Node", ({ status }) => status.nominatedNodeName || NONE),
  wide("Readiness Gates", gatesText),
);
