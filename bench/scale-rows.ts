// Work that only kubedrill does.
import { setTimeout as pause } from "node:timers/promises";
import { isConditionTrue } from "#kube/conditions";
import { ZONE_LABEL } from "#kube/node-affinity";
import { deployments, leases, namespaces, nodes, pods, services } from "#kube/resources";
import type { Node } from "#kube/types";
import { findProgram } from "#toolbox/programs";
import { isReady } from "./compared-rows.ts";
import { pssMibOf } from "./processes.ts";
import { secondsOf, sized, STAND_IN_IMAGE, type Figures, type Row, type Stage } from "./stage.ts";
import { bucketOfPercentile, percentile, samplesIn } from "./statistics.ts";

const PODS_PER_NODE = 100;
const PODS_PER_DEPLOYMENT = 1000;
const LOST_ZONE = "zone-b";
const PROBING_SECONDS = 60;
const LOAD_SECONDS = 10;
const TARGET_RATE = 5000;
const MOST_LATE_SHARE = 0.02;
const WRK = findProgram("wrk");

const httpProbe = (path: string): object => ({ httpGet: { path, port: 8080 }, periodSeconds: 1 });
const STAND_IN = { name: "app", image: STAND_IN_IMAGE, ports: [{ containerPort: 8080 }] };

async function metricsPage({ subject }: Stage): Promise<string> {
  const { urls } = JSON.parse(await subject.kubedrill("status", "-o", "json")) as {
    urls: { metrics: string };
  };
  return (await fetch(urls.metrics)).text();
}

/** Each from one of the Deployments that fill the cluster. */
async function replacementSeconds({ subject: { api } }: Stage, namespace: string): Promise<number[]> {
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
        if (isReady(object) && !known.has(object.metadata.uid)) return void known.add(object.metadata.uid);
      }
      throw new Error("the watch of pods ended");
    };
    seconds.push(await secondsOf(replace));
  }
  await changes.return(undefined);
  done.abort();
  return seconds;
}

function scaleRow(nodeCount: number, target: string): Row {
  const podCount = nodeCount * PODS_PER_NODE;
  return {
    title: `${nodeCount} hollow nodes, ${podCount} pods, all Running; then pods deleted, and a zone lost`,
    target,
    cluster: { nodes: 0, hollowNodes: nodeCount },
    async run(stage) {
      const { subject } = stage;
      const isUp = (node: Node | undefined): boolean => isConditionTrue(node?.status.conditions, "Ready");
      const isDoomed = ({ metadata }: Node): boolean => metadata.labels?.[ZONE_LABEL] === LOST_ZONE;
      let [struck, falseFailures, leaderChanges] = [false, 0, 0];
      const allNodes = await stage.mirror(nodes, (before, after) => {
        if (after && isUp(before) && !isUp(after) && !(struck && isDoomed(after))) falseFailures++;
      });
      await stage.mirror(leases, (before, after) => {
        const [from, to] = [before?.spec?.holderIdentity, after?.spec?.holderIdentity];
        if (from && from !== to) leaderChanges++;
      });
      const available = await stage.availability();
      const container = stage.container({ resources: { requests: { cpu: "10m", memory: "16Mi" } } });
      const fill = await stage.measure(async () => {
        for (let made = 0; made < podCount; made += PODS_PER_DEPLOYMENT) {
          const namespace = `team-${made / PODS_PER_DEPLOYMENT}`;
          await stage.create(namespaces, namespace);
          await stage.deploy("web", Math.min(PODS_PER_DEPLOYMENT, podCount - made), container, namespace);
        }
        await stage.until("the pods", () => available() === podCount);
      });
      const pssMib = pssMibOf(await subject.pids());
      const replacements = await replacementSeconds(stage, "team-0");

      struck = true;
      const doomed = [...allNodes.values()].filter(isDoomed).length;
      const loss = await stage.measure(async () => {
        await subject.kubedrill("kill", `zone/${LOST_ZONE}`);
        await stage.until(
          "the zone to be missed",
          () => [...allNodes.values()].filter((node) => !isUp(node)).length >= doomed,
        );
        await stage.until("its pods to be unready", () => available() < podCount);
        // Marking them all is the storm that could starve a heartbeat, which would take a grace period to show.
        await pause(60_000);
      });
      return {
        "time, with `up` (s)": [subject.upSeconds + fill.seconds],
        "CPU to fill (s)": [fill.cpuSeconds],
        "PSS (MiB)": [pssMib],
        "p99 of a replacement (s)": [percentile(replacements, 0.99)],
        "CPU during the loss (cores)": [loss.cpuSeconds / loss.seconds],
        "false node failures": [falseFailures],
        "leader changes": [leaderChanges],
      };
    },
  };
}

async function offer({ subject }: Stage, rate: number): Promise<{ failed: number; lateShare: number }> {
  const flags = ["--rate", String(rate), "--duration", `${LOAD_SECONDS}s`, "--keep-alive", "-o", "json"];
  const { sent, failed, seconds } = JSON.parse(await subject.kubedrill("load", "svc/web", ...flags)) as {
    sent: number;
    failed: number;
    seconds: { late: number }[];
  };
  return { failed, lateShare: seconds.reduce((sum, { late }) => sum + late, 0) / sent };
}

/** From a pod, so that its requests take the same way as those of `load`. */
async function wrkRate(stage: Stage): Promise<Figures> {
  if (!WRK) return { "wrk (not installed)": [] };
  const mirror = await stage.mirror(pods);
  const spec = { restartPolicy: "Never", containers: [{ name: "wrk", image: "wrk" }] };
  const { uid } = (await stage.create(pods, "wrk", { spec })).metadata;
  await stage.until("wrk", () => /Succeeded|Failed/.test(mirror.get(uid)?.status.phase ?? ""));
  const output = await stage.subject.kubedrill("kubectl", "logs", "wrk");
  const rate = /Requests\/sec:\s+([\d.]+)/.exec(output)?.[1];
  if (!rate) throw new Error(`wrk gave no rate: ${output}`);
  return { "wrk's ceiling (requests/s)": [Number(rate)] };
}

export const SCALE_ROWS: Record<string, Row> = {
  "scale-small": scaleRow(Math.max(3, sized(100)), "the base of the next row"),
  scale: scaleRow(
    Math.max(3, sized(1000)),
    "under 300 s and 6144 MiB, and 12× the row before; p99 under 1 s; no false failure or leader change",
  ),
  probes: {
    title: `${sized(300)} stand-in pods, three probes each, every second, for ${PROBING_SECONDS} s`,
    target: "no failure; p99 lateness under 50 ms",
    cluster: { nodes: Array<object>(3).fill({ memory: "16Gi" }) },
    async run(stage) {
      const startupProbe = { ...httpProbe("/started"), failureThreshold: 600 };
      const probes = { startupProbe, readinessProbe: httpProbe("/ready"), livenessProbe: httpProbe("/live") };
      await stage.deployAndWait("web", sized(300), { ...STAND_IN, ...probes });
      const before = await metricsPage(stage);
      const { seconds, cpuSeconds } = await stage.measure(() => pause(PROBING_SECONDS * 1000));
      const after = await metricsPage(stage);
      // A startup probe fails by rights until the app listens.
      const failures = samplesIn(after, "prober_probe_total")
        .filter(({ labels }) => labels.result !== "successful" && labels.probe_type !== "Startup")
        .reduce((sum, { value }) => sum + value, 0);
      return {
        "failed probes, from the start": [failures],
        "p99 lateness, at most (ms)": [
          1000 * bucketOfPercentile(before, after, "kubedrill_probe_lateness_seconds", 0.99),
        ],
        "CPU (cores)": [cpuSeconds / seconds],
      };
    },
  },
  load: {
    title: `\`load --keep-alive\` on one stand-in, from ${sized(TARGET_RATE)} requests a second up`,
    target: `${TARGET_RATE} a second on schedule`,
    cluster: {
      images: WRK
        ? [{ match: "wrk", command: [WRK, "-t1", "-c32", `-d${LOAD_SECONDS}s`, "http://web/"] }]
        : [],
    },
    async run(stage) {
      await stage.create(services, "web", {
        spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
      });
      await stage.deployAndWait("web", 1, { ...STAND_IN, readinessProbe: httpProbe("/ready") });
      // Routes follow endpoints within a second.
      await pause(1500);
      const first = await offer(stage, sized(TARGET_RATE));
      let [ceiling, rate, last] = [0, sized(TARGET_RATE), first];
      for (let step = 0; step < 10 && last.failed === 0 && last.lateShare <= MOST_LATE_SHARE; step++) {
        [ceiling, rate] = [rate, Math.round(rate * 1.25)];
        last = await offer(stage, rate);
      }
      return {
        "late at the first rate (%)": [100 * first.lateShare],
        "failed at the first rate": [first.failed],
        "highest rate kept (requests/s)": [ceiling],
        ...(await wrkRate(stage)),
      };
    },
  },
  rollout: {
    title: `Reconciliation lag during a rollout of ${sized(100)} real pods`,
    target: "p99 under 50 ms",
    async run(stage) {
      const count = sized(100);
      await stage.deployAndWait("web", count);
      const mirror = await stage.mirror(deployments);
      const before = await metricsPage(stage);
      const seconds = await secondsOf(async () => {
        const patch = { spec: { template: { metadata: { annotations: { revision: "2" } } } } };
        const { metadata } = await stage.subject.api.patch(
          deployments,
          { namespace: "default", name: "web" },
          patch,
        );
        await stage.until("the rollout", () => {
          const { observedGeneration, replicas, updatedReplicas, availableReplicas } =
            mirror.get(metadata.uid)?.status ?? {};
          return (
            observedGeneration === metadata.generation &&
            [replicas, updatedReplicas, availableReplicas].every((each) => each === count)
          );
        });
      });
      const lag = bucketOfPercentile(
        before,
        await metricsPage(stage),
        "kubedrill_reconcile_lag_seconds",
        0.99,
      );
      return { "p99 lag, at most (ms)": [1000 * lag], "time (s)": [seconds] };
    },
  },
};
