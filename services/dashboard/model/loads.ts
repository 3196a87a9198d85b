// Turns the supervisor's totals of each load into rows, and into the calls since the totals before.
import { splitKey } from "#kube/meta";
import type { RunningLoadInit } from "#proto/load";
import { meaningOf, mostFirst, shareText } from "../causes.ts";
import { loadKey, objectKey } from "../keys.ts";
import { LOAD_TARGETS, type Health, type LoadRow } from "../protocol.ts";
import type { Hop } from "./call-history.ts";
import { capitalized } from "./health.ts";

type Causes = Readonly<Record<string, number>> | null | undefined;

/** The key of the Service, or of the other object, that a load is sent to. */
export function targetKeyOf({ namespace, service, entry }: RunningLoadInit): string {
  const { namespace: word = LOAD_TARGETS.Service, name } = splitKey(entry || (service ?? ""));
  const [kind = ""] = Object.entries(LOAD_TARGETS).find(([, each]) => each === word) ?? [];
  return objectKey(kind, namespace || "default", name);
}

const increaseOf = (before: Causes, after: Causes): Hop["failures"] =>
  Object.fromEntries(
    Object.entries(after ?? {}).map(([cause, count]) => [cause, count - (before?.[cause] ?? 0)]),
  );

const endedIn = ({ ok, failed }: RunningLoadInit): number => (ok ?? 0) + (failed ?? 0);

/** The requests that have ended between two reports of a load. `workloadOf` takes the name of a pod. */
export function hopsBetween(
  before: RunningLoadInit,
  after: RunningLoadInit,
  workloadOf: (pod: string) => string | undefined,
): Hop[] {
  const target = targetKeyOf(after);
  const toTarget = {
    from: loadKey(after.id ?? ""),
    to: target,
    count: endedIn(after) - endedIn(before),
    failures: increaseOf(before.failuresByCause, after.failuresByCause),
    open: (after.sent ?? 0) - endedIn(after),
  };
  // Behind an Ingress, its controller counts the same requests.
  if (after.entry) return [toTarget];
  const earlier = new Map(before.pods?.map((each) => [each.pod, each]));
  const toPods = (after.pods ?? []).flatMap(({ pod, requests, failuresByCause }): Hop | [] => {
    const [to, last] = [workloadOf(pod ?? ""), earlier.get(pod)];
    const count = (requests ?? 0) - (last?.requests ?? 0);
    return to
      ? { from: target, to, count, failures: increaseOf(last?.failuresByCause, failuresByCause), open: 0 }
      : [];
  });
  return [toTarget, ...toPods];
}

function endedHealth({ sent, failed, failuresByCause }: RunningLoadInit): Health {
  const [[cause] = []] = mostFirst(failuresByCause ?? {});
  if (!failed) return { tone: "idle", text: "Ended, and no request failed" };
  const text = `Ended, and ${shareText(failed / (sent || 1))} of its requests failed`;
  return { tone: "warn", text, cause: cause && capitalized(meaningOf(cause)) };
}

/** `health` is that of a running load's link. A load without one has ended. */
export function loadRow(load: RunningLoadInit, health?: Health): LoadRow {
  const leftMs = (load.durationMs ?? 0) - (load.elapsedMs ?? 0);
  return {
    id: load.id ?? "",
    namespace: load.namespace || "default",
    target: `${load.entry || `svc/${load.service}`}${load.port ? `:${load.port}` : ""}${load.path ?? ""}`,
    health: health ?? endedHealth(load),
    rate: Number((load.ratePerSecond ?? 0).toFixed(1)),
    secondsLeft: health && Math.max(0, Math.round(leftMs / 1000)),
    sent: load.sent ?? 0,
    failed: load.failed ?? 0,
    failuresByCause: { ...load.failuresByCause },
    responsesByStatus: { ...load.responsesByStatus },
  };
}
