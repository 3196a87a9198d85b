// The times in which nodes were shutting down. Their pods end then, though nobody has deleted them.
import { outageCausedBy } from "#faults/verbs";
import { isRuntime, nodeOf } from "#protocol/names/component-names";
import { inForce, type FaultEntry, type RecordedPod, type Timeline, type Window } from "#record/record";

export type Shutdown = Window & { readonly node: string };

/** Each shutdown, from its start until the node lost its power. One that goes on lasts until Infinity. */
export const shutdownsOf = (faults: readonly FaultEntry[]): Shutdown[] =>
  faults.flatMap(({ atMs, verb, components }, index) => {
    if (verb !== "shutdown") return [];
    const offAtMs = new Map<string, number>();
    for (const later of faults.slice(index + 1).reverse()) {
      if (outageCausedBy(later.verb)?.endsProcesses)
        for (const name of later.components) offAtMs.set(name, later.atMs);
    }
    return components.filter(isRuntime).map((runtime) => ({
      node: nodeOf(runtime) ?? "",
      fromMs: atMs,
      toMs: offAtMs.get(runtime) ?? Infinity,
    }));
  });

/** How late the end of a pod can be recorded. */
const REPORTING_MS = 1000;

/** The shutdown that was ending a pod at that time, if the pod had not been deleted by then. */
export function shutdownEnding({ faults }: Timeline, pod: RecordedPod, atMs: number): Shutdown | undefined {
  if (/^(terminating|gone)$/.test(inForce(pod.states, atMs + REPORTING_MS)?.state ?? "")) {
    const hadEnded = pod.states.some(({ state }) => state === "succeeded" || state === "failed");
    if (!hadEnded) return undefined;
  }
  return shutdownsOf(faults).find(
    ({ node, fromMs, toMs }) => node === pod.node && fromMs <= atMs && atMs <= toMs + REPORTING_MS,
  );
}
