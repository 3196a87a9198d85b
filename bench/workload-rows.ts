// Real pods under probes, load and a rollout, by kubedrill's own measures.
import { setTimeout as pause } from "node:timers/promises";
import { deployments, pods, services } from "#kube/resources";
import { MAX_RATE_PER_SECOND } from "#load/limits";
import { samplesNamed } from "#telemetry/exposition";
import { findProgram } from "#toolbox/programs";
import {
  secondsOf,
  sized,
  STAND_IN_IMAGE,
  type Figures,
  type Row,
  type MeasuredCluster,
} from "./measured-cluster.ts";
import { bucketOfPercentile } from "./statistics.ts";

const PROBING_SECONDS = 60;
const LOAD_SECONDS = 10;
const TARGET_RATE = 10_000;
const MAX_LATE_SHARE = 0.02;
const WRK = findProgram("wrk");

const httpProbe = (path: string): object => ({ httpGet: { path, port: 8080 }, periodSeconds: 1 });
const STAND_IN = { name: "app", image: STAND_IN_IMAGE, ports: [{ containerPort: 8080 }] };

export async function metricsPage({ access }: MeasuredCluster): Promise<string> {
  const { urls } = JSON.parse(await access.kubedrill("status", "-o", "json")) as {
    urls: { metrics: string };
  };
  return (await fetch(urls.metrics)).text();
}

async function offer(
  { access }: MeasuredCluster,
  rate: number,
): Promise<{ failed: number; lateShare: number; maxLatenessMs: number }> {
  const flags = ["--rate", String(rate), "--duration", `${LOAD_SECONDS}s`, "--keep-alive", "-o", "json"];
  const { sent, failed, maxLatenessMs, seconds } = JSON.parse(
    await access.kubedrill("load", "svc/web", ...flags),
  ) as {
    sent: number;
    failed: number;
    maxLatenessMs: number;
    seconds: { late: number }[];
  };
  return { failed, maxLatenessMs, lateShare: seconds.reduce((sum, { late }) => sum + late, 0) / sent };
}

/** From a pod, so that its requests take the same way as those of `load`. */
async function wrkRate(cluster: MeasuredCluster): Promise<Figures> {
  if (!WRK) return { "wrk (not installed)": [] };
  const cache = await cluster.cache(pods);
  const spec = { restartPolicy: "Never", containers: [{ name: "wrk", image: "wrk" }] };
  const { uid } = (await cluster.create(pods, "wrk", { spec })).metadata;
  await cluster.until("wrk", () => /Succeeded|Failed/.test(cache.get(uid)?.status.phase ?? ""));
  const output = await cluster.access.kubedrill("kubectl", "logs", "wrk");
  const rate = /Requests\/sec:\s+([\d.]+)/.exec(output)?.[1];
  if (!rate) throw new Error(`wrk gave no rate: ${output}`);
  return { "wrk's ceiling (requests/s)": [Number(rate)] };
}

export const WORKLOAD_ROWS: Record<string, Row> = {
  probes: {
    title: `${sized(300)} stand-in pods, three probes each, every second, for ${PROBING_SECONDS} s`,
    target: "no failure; p99 lateness under 50 ms",
    cluster: { nodes: Array<object>(3).fill({ memory: "16Gi" }) },
    async run(cluster) {
      const startupProbe = { ...httpProbe("/started"), failureThreshold: 600 };
      const probes = { startupProbe, readinessProbe: httpProbe("/ready"), livenessProbe: httpProbe("/live") };
      await cluster.deployAndWait("web", sized(300), { ...STAND_IN, ...probes });
      const before = await metricsPage(cluster);
      const { seconds, cpuSeconds } = await cluster.measure(() => pause(PROBING_SECONDS * 1000));
      const after = await metricsPage(cluster);
      // A startup probe fails by rights until the app listens.
      const failures = samplesNamed(after, "prober_probe_total")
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
    target: `${TARGET_RATE} a second on schedule from the first second, or half of wrk's rate if that is less`,
    cluster: {
      images: WRK
        ? [{ match: "wrk", command: [WRK, "-t1", "-c32", `-d${LOAD_SECONDS}s`, "http://web/"] }]
        : [],
    },
    async run(cluster) {
      await cluster.create(services, "web", {
        spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
      });
      await cluster.deployAndWait("web", 1, { ...STAND_IN, readinessProbe: httpProbe("/ready") });
      // Routes follow endpoints within a second.
      await pause(1500);
      // Neither the load generator nor the stand-in has had a request yet.
      const first = await offer(cluster, sized(TARGET_RATE));
      let [ceiling, rate, last] = [0, sized(TARGET_RATE), first];
      for (let step = 0; step < 10 && last.failed === 0 && last.lateShare <= MAX_LATE_SHARE; step++) {
        [ceiling, rate] = [rate, Math.round(rate * 1.25)];
        if (rate > MAX_RATE_PER_SECOND) break;
        last = await offer(cluster, rate);
      }
      return {
        "late at the first rate (%)": [100 * first.lateShare],
        "furthest behind at the first rate (ms)": [first.maxLatenessMs],
        "failed at the first rate": [first.failed],
        "highest rate kept (requests/s)": [ceiling],
        ...(await wrkRate(cluster)),
      };
    },
  },
  rollout: {
    title: `Reconciliation lag during a rollout of ${sized(100)} real pods`,
    target: "p99 under 50 ms",
    async run(cluster) {
      const count = sized(100);
      await cluster.deployAndWait("web", count);
      const cache = await cluster.cache(deployments);
      const before = await metricsPage(cluster);
      const seconds = await secondsOf(async () => {
        const patch = { spec: { template: { metadata: { annotations: { revision: "2" } } } } };
        const { metadata } = await cluster.access.api.patch(
          deployments,
          { namespace: "default", name: "web" },
          patch,
        );
        await cluster.until("the rollout", () => {
          const { observedGeneration, replicas, updatedReplicas, availableReplicas } =
            cache.get(metadata.uid)?.status ?? {};
          return (
            observedGeneration === metadata.generation &&
            [replicas, updatedReplicas, availableReplicas].every((each) => each === count)
          );
        });
      });
      const after = await metricsPage(cluster);
      const lagMs = (share: number): number[] => [
        1000 * bucketOfPercentile(before, after, "kubedrill_reconcile_lag_seconds", share),
      ];
      return {
        "p50 lag, at most (ms)": lagMs(0.5),
        "p90 lag, at most (ms)": lagMs(0.9),
        "p99 lag, at most (ms)": lagMs(0.99),
        "time (s)": [seconds],
      };
    },
  },
};
