// The cluster file's `zoneLatency`.
import { z } from "zod";
import { someOf } from "#base/words";
import { duration } from "#input/scalars";
import type { ClusterConfig, ZoneLatency } from "#protocol/settings/cluster-config";

const roundTrip = duration("0s", "10s");
const zone = z.union([z.string(), z.number()]).transform(String);

const entry = z.strictObject({
  between: z
    .tuple([zone, zone], "must list two zones")
    .refine(([a, b]) => a !== b, "must list two different zones")
    .optional(),
  roundTrip,
});

export const zoneLatency = z.union(
  [z.array(entry).max(128, "must list at most 128"), roundTrip],
  "must be a duration, such as 2ms, or a list of { between: [ZONE, ZONE], roundTrip: DURATION }",
);

type Written = z.output<typeof zoneLatency>;

/** Undefined if no latency is added. */
export function zoneLatencyOf(written: Written = []): ZoneLatency[] | undefined {
  const entries = typeof written === "number" ? [{ between: undefined, roundTrip: written }] : written;
  const latencies = entries.map(({ between, roundTrip: roundTripMs }) => ({ between, roundTripMs }));
  return latencies.some(({ roundTripMs }) => roundTripMs > 0) ? latencies : undefined;
}

/** A mistyped zone would add no latency, and nothing would show that. */
export function checkZones(
  written: Written | undefined,
  { nodes, pools }: Pick<ClusterConfig, "nodes" | "pools">,
  context: z.RefinementCtx,
): void {
  const zones = new Set([...nodes.map((node) => node.zone), ...pools.flatMap((pool) => pool.zones)]);
  for (const [index, { between = [] }] of (Array.isArray(written) ? written : []).entries()) {
    for (const name of between.filter((each) => !zones.has(each))) {
      const message = `names the zone ${JSON.stringify(name)}, which no node or pool has; there is ${someOf([...zones])}`;
      context.addIssue({ code: "custom", path: ["zoneLatency", index, "between"], message });
    }
  }
}
