// Large clusters of hollow nodes, which only kubedrill has.
import { setTimeout as pause } from "node:timers/promises";
import { sum } from "#base/collections";
import { isConditionTrue } from "#kube/conditions";
import { ZONE_LABEL } from "#kube/node-affinity";
import { leases, namespaces, nodes, pods } from "#kube/resources";
import type { Node } from "#kube/types";
import { samplesNamed } from "#telemetry/exposition";
import { isReady } from "./compared-rows.ts";
import { pssMibOf } from "./processes.ts";
import { secondsOf, sized, type Row, type MeasuredCluster } from "./measured-cluster.ts";
import { percentile } from "./statistics.ts";
import { metricsPage } from "./workload-rows.ts";

const PODS_PER_NODE = 100;
const PODS_PER_DEPLOYMENT = 1000;
const LOST_ZONE = "zone-b";

/** Deletes 100 pods of a namespace, one by one, and gives the time until each was replaced. */
async function replacementSeconds(
  { access: { api } }: MeasuredCluster,
  namespace: string,
): Promise<number[]> {
  const { items, metadata } = await api.listing(pods, namespace);
  const known = new Set(items.map((pod) => pod.metadata.uid));
  const done = new AbortController();
  const changes = api.watch(pods, metadata.resourceVersion, done.signal);
  const seconds: number[] = [];
  for (const victim of items.slice(0, 100)) {
    const replace = async (): Promise<void> => {
      await api.delete(pods, victim.metadata);
      for (let next = await changes.next(); !next.done; next = await changes.next()) {
        const { object } = next.value;
        if (!isReady(object) || known.has(object.metadata.uid)) continue;
        known.add(object.metadata.uid);
        return;
      }
      throw new Error("the watch of pods ended");
    };
    seconds.push(await secondsOf(replace));
  }
  await changes.return(undefined);
  done.abort();
  return seconds;
}

/** Counts the writes of pods, events and tokens that have succeeded. A real pod makes ten. */
async function podWrites(cluster: MeasuredCluster): Promise<number> {
  const writes = samplesNamed(await metricsPage(cluster), "apiserver_request_total").filter(
    ({ labels: { verb = "", resource, subresource, code = "" } }) =>
      ["POST", "PUT", "PATCH"].includes(verb) &&
      code.startsWith("2") &&
      (resource === "pods" || resource === "events" || subresource === "token"),
  );
  return sum(writes, ({ value }) => value);
}

function scaleRow(nodeCount: number, target: string): Row {
  const podCount = nodeCount * PODS_PER_NODE;
  return {
    title: `${nodeCount} hollow nodes, ${podCount} pods, all Running; then pods deleted, and a zone lost`,
    target,
    cluster: { nodes: 0, hollowNodes: nodeCount },
    async run(cluster) {
      const { access } = cluster;
      const isUp = (node: Node | undefined): boolean => isConditionTrue(node?.status.conditions, "Ready");
      const isInLostZone = ({ metadata }: Node): boolean => metadata.labels?.[ZONE_LABEL] === LOST_ZONE;
      let isZoneKilled = false;
      let falseFailures = 0;
      let leaderChanges = 0;
      const allNodes = await cluster.cache(nodes, (before, after) => {
        if (after && isUp(before) && !isUp(after) && !(isZoneKilled && isInLostZone(after))) falseFailures++;
      });
      await cluster.cache(leases, (before, after) => {
        const [from, to] = [before?.spec?.holderIdentity, after?.spec?.holderIdentity];
        if (from && from !== to) leaderChanges++;
      });
      const available = await cluster.availability();
      const container = cluster.container({ resources: { requests: { cpu: "10m", memory: "16Mi" } } });
      const fill = await cluster.measure(async () => {
        for (let made = 0; made < podCount; made += PODS_PER_DEPLOYMENT) {
          const namespace = `team-${made / PODS_PER_DEPLOYMENT}`;
          await cluster.create(namespaces, namespace);
          await cluster.deploy("web", Math.min(PODS_PER_DEPLOYMENT, podCount - made), container, namespace);
        }
        await cluster.until("the pods", () => available() === podCount);
      });
      const pssMib = pssMibOf(await access.pids());
      const writes = await podWrites(cluster);
      const replacements = await replacementSeconds(cluster, "team-0");

      isZoneKilled = true;
      const lostCount = [...allNodes.values()].filter(isInLostZone).length;
      const loss = await cluster.measure(async () => {
        await access.kubedrill("kill", `zone/${LOST_ZONE}`);
        await cluster.until(
          "the zone to be missed",
          () => [...allNodes.values()].filter((node) => !isUp(node)).length >= lostCount,
        );
        await cluster.until("its pods to be unready", () => available() < podCount);
        // Marking them all is the storm that could starve a heartbeat, which would take a grace period to show.
        await pause(60_000);
      });
      return {
        "time, with `up` (s)": [access.upSeconds + fill.seconds],
        "CPU to fill (s)": [fill.cpuSeconds],
        "writes for each pod": [writes / podCount],
        "PSS (MiB)": [pssMib],
        "p99 of a replacement (s)": [percentile(replacements, 0.99)],
        "CPU during the loss (cores)": [loss.cpuSeconds / loss.seconds],
        "false node failures": [falseFailures],
        "leader changes": [leaderChanges],
      };
    },
  };
}

export const SCALE_ROWS: Record<string, Row> = {
  "scale-small": scaleRow(Math.max(3, sized(100)), "the base of the next row"),
  scale: scaleRow(
    Math.max(3, sized(1000)),
    "under 150 s and 6144 MiB, and 11× the row before; p99 under 1 s; no false failure or leader change",
  ),
};
