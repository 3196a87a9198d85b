// Work that both clusters do.
import { setTimeout as pause } from "node:timers/promises";
import { systemClock } from "#base/system-clock";
import { isConditionTrue } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import { leases, nodes, pods } from "#kube/resources";
import type { Pod } from "#kube/types";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import { pssMibOf } from "./processes.ts";
import { secondsOf, sized, type Figures, type Row, type MeasuredCluster } from "./measured-cluster.ts";

const THREE_NODES = { reference: ["--nodes", "3"], withStandIn: true };
const SAMPLES = 5;
const IDLE_SECONDS = 30;
const LEASE_PERIOD_MS = 10_000;

export const isReady = (pod: Pod): boolean =>
  isConditionTrue(pod.status.conditions, "Ready") && !isTerminating(pod);

/** A kubelet looks at its containers once a second, so the samples must not fall into step with that. */
async function samples(take: (number: number) => Promise<unknown>): Promise<number[]> {
  const seconds: number[] = [];
  for (let number = 1; number <= SAMPLES; number++) {
    await pause(1000 + 1000 * Math.random());
    seconds.push(await secondsOf(() => take(number)));
  }
  return seconds;
}

async function readyPods(cluster: MeasuredCluster): Promise<() => Pod[]> {
  const cache = await cluster.cache(pods);
  return () => [...cache.values()].filter(isReady);
}

/** Node objects with nothing behind them. Gives the timer that renews their Leases. */
async function addFakeNodes(cluster: MeasuredCluster, count: number): Promise<NodeJS.Timeout> {
  const capacity = { cpu: "32", memory: "128Gi", pods: "110" };
  const status = { capacity, allocatable: capacity, conditions: [{ type: "Ready", status: "True" }] };
  const names = Array.from({ length: count }, (_, at) => `fake-${at}`);
  const lease = (name: string): object => ({
    spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime: systemClock().now().microTimestamp },
  });
  const cache = await cluster.cache(nodes);
  for (const name of names) {
    await cluster.create(nodes, name, {
      metadata: { name, labels: { "kubernetes.io/hostname": name } },
      status,
    });
    await cluster.create(leases, name, lease(name), NODE_LEASE_NAMESPACE);
  }
  await cluster.until(
    "the nodes to take pods",
    () => [...cache.values()].filter(({ spec }) => !spec.taints?.length).length === count,
  );
  const renew = (name: string): Promise<unknown> =>
    cluster.access.api.patch(leases, { namespace: NODE_LEASE_NAMESPACE, name }, lease(name));
  return setInterval(() => void Promise.allSettled(names.map(renew)), LEASE_PERIOD_MS);
}

async function createPods(cluster: MeasuredCluster): Promise<Figures> {
  const ready = await readyPods(cluster);
  const create = async (number: number): Promise<void> => {
    await cluster.create(pods, `single-${number}`, { spec: { containers: [cluster.container()] } });
    await cluster.until("the pod", () => ready().length === number);
  };
  return { "time (s)": await samples(create) };
}

export const COMPARED_ROWS: Record<string, Row> = {
  cold: {
    ...THREE_NODES,
    isPartOfStart: true,
    title: "Cold start to a 3-replica Deployment available, 3 nodes",
    target: "8× faster",
    async run(cluster) {
      const seconds = cluster.access.upSeconds + (await secondsOf(() => cluster.deployAndWait("web", 3)));
      return { "time (s)": [seconds], "CPU (s)": [await cluster.cpuSeconds()] };
    },
  },
  create: {
    ...THREE_NODES,
    title: "Pod created to Ready",
    target: "12× faster",
    run: createPods,
  },
  image: {
    reference: THREE_NODES.reference,
    withRealImage: true,
    title: "Pod of a cached real image created to Ready",
    target: "5× faster",
    run: createPods,
  },
  replace: {
    ...THREE_NODES,
    title: "Pod deleted to replacement Ready",
    target: "12× faster",
    async run(cluster) {
      const ready = await readyPods(cluster);
      await cluster.deploy("web", 3);
      await cluster.until("three pods", () => ready().length === 3);
      const replace = async (): Promise<void> => {
        const { namespace, name = "" } = ready()[0]?.metadata ?? {};
        await cluster.access.api.delete(pods, { namespace, name });
        await cluster.until(
          "its replacement",
          () => ready().filter((pod) => pod.metadata.name !== name).length === 3,
        );
      };
      return { "time (s)": await samples(replace) };
    },
  },
  fifty: {
    ...THREE_NODES,
    title: `${sized(50)} real pods Ready`,
    target: "8× faster",
    async run(cluster) {
      const ready = await readyPods(cluster);
      const { seconds, cpuSeconds } = await cluster.measure(async () => {
        await cluster.deploy("web", sized(50));
        await cluster.until("the pods", () => ready().length === sized(50));
      });
      return {
        "time (s)": [seconds],
        "CPU (s)": [cpuSeconds],
        "PSS (MiB)": [pssMibOf(await cluster.access.pids())],
      };
    },
  },
  bind: {
    title: `${sized(2000)} pods bound to ${sized(100)} fake nodes, Kubernetes' rate limits lifted`,
    target: "8× faster",
    // A cluster needs a node or a pool; this one takes no pods.
    cluster: { nodes: [{ taints: [{ key: "bench", effect: "NoSchedule" }] }] },
    reference: ["--control-plane-only", "--unthrottled"],
    async run(cluster) {
      const renewal = await addFakeNodes(cluster, sized(100));
      let bound = 0;
      await cluster.cache(
        pods,
        (before, after) => (bound += Number(!before?.spec.nodeName && !!after?.spec.nodeName)),
      );
      const container = cluster.container({ resources: { requests: { cpu: "100m", memory: "64Mi" } } });
      const { seconds, cpuSeconds } = await cluster
        .measure(async () => {
          await cluster.deploy("many", sized(2000), container);
          await cluster.until("the pods to be bound", () => bound >= sized(2000));
        })
        .finally(() => clearInterval(renewal));
      return { "time (s)": [seconds], "CPU (s)": [cpuSeconds] };
    },
  },
  idle: {
    title: `Idle for ${IDLE_SECONDS} s, 3 nodes, all processes`,
    target: "0.4 of the memory, 0.15 of the CPU",
    reference: THREE_NODES.reference,
    async run(cluster) {
      await pause(10_000);
      const { seconds, cpuSeconds } = await cluster.measure(() => pause(IDLE_SECONDS * 1000));
      return { "PSS (MiB)": [pssMibOf(await cluster.access.pids())], "CPU (cores)": [cpuSeconds / seconds] };
    },
  },
};
