import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import { probeKillsOf } from "#judge/probe-kills";
import type { RunRecord } from "#record/record";
import { namerOf } from "./containers.ts";
import { dependencyLines } from "./explain.ts";
import { timeFormatterOf } from "./wording.ts";

export const LIVENESS_TITLE = "A liveness probe caused restarts";

/**
 * Describes the restarts that liveness probes caused. They come first in a report, as failed requests often follow
 * from them.
 */
export function livenessRestartsOf(record: RunRecord): string[] {
  const { timeline, fromMs } = record;
  const nameOf = namerOf(timeline);
  const time = timeFormatterOf(record);
  const kills = probeKillsOf(timeline, timeline.pods, { fromMs, toMs: Infinity })
    .filter(({ probe }) => probe === "liveness")
    .sort((a, b) => a.atMs - b.atMs);
  return [
    ...groupBy(kills, ({ pod, container }) => `container ${container} of ${nameOf(pod.workload ?? pod.id)}`),
  ].map(([containerText, own]) => {
    const [{ atMs, failure, pod }] = own;
    const [cause] = dependencyLines(timeline, pod, { fromMs: atMs - 3000, toMs: atMs - 500 }, time);
    return [
      `${containerText} was restarted ${plural(own.length, "time")}, first at ${time(atMs)}`,
      failure ?? [],
      cause ?? [],
    ]
      .flat()
      .join("; ");
  });
}
