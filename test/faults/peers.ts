// Pods that measure the network between them, and ways to measure that a busy host cannot upset.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { json } from "node:stream/consumers";
import { beforeAll, expect, onTestFinished } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { deployment, httpProbe, onNode, service } from "../support/objects.ts";
import { readyPods, waitFor } from "../support/wait.ts";

const PROGRAM = readFileSync(new URL("peer.cjs", import.meta.url), "utf8");
export const NAMESPACE = "shop";

export const peerContainer = (overrides = {}) => ({ name: "app", image: "example.com/peer", ...overrides });

/** Starts a cluster with a Deployment and a Service for each entry of `nodes`, which gives a peer's node. */
export function usePeers(nodes, settings = {}) {
  const images = [{ match: "example.com/peer", command: [process.execPath, "-e", PROGRAM] }];
  const cluster = useCluster({ images, ...settings });
  const [ports, ips] = [{}, {}];

  async function ask(name, method, query = {}) {
    // A route can still lead to a pod that is gone, and then nothing answers.
    const signal = AbortSignal.timeout((query.timeoutMs ?? 30_000) + 5000);
    const path = `/${method}?${new URLSearchParams(query)}`;
    const [response] = await once(
      get({ host: "127.0.0.1", port: ports[name], path, agent: false, signal }),
      "response",
    );
    return json(response);
  }

  beforeAll(async () => {
    // A readiness probe would fail under some faults, and then the Service would refuse instead.
    const container = peerContainer({ startupProbe: httpProbe("/received", { failureThreshold: 120 }) });
    const servicePorts = [8080, 7000].map((port) => ({ name: `port-${port}`, port }));
    const objects = Object.entries(nodes).flatMap(([name, node]) => [
      deployment(name, { replicas: 1, container, podSpec: onNode(node) }),
      service(name, { type: "NodePort", ports: servicePorts }),
    ]);
    await cluster.apply(NAMESPACE, ...objects);
    await readyPods(cluster, NAMESPACE, Object.keys(nodes).length);
    for (const name of Object.keys(nodes)) {
      ports[name] = await cluster.hostPortOf(`${NAMESPACE}/${name}:8080`);
      ips[name] = (await cluster.api.get("services", name, NAMESPACE)).spec.clusterIP;
      await waitFor(`${name} to answer`, async () => (await ask(name, "received")) >= 0);
    }
  });

  const kubedrill = (...args) => cluster.kubedrill(...args, "-n", NAMESPACE);
  return {
    cluster,
    kubedrill,
    ask,
    /** Measures from one peer to another's Service. */
    measure: (from, method, to, query) => ask(from, method, { host: ips[to], ...query }),
    serviceIp: (name) => ips[name],
    podOf: async (name) => (await readyPods(cluster, NAMESPACE, 1, `app=${name}`))[0],
    /** Applies a fault that ends with the test. */
    fault(verb, target, ...rest) {
      onTestFinished(() => kubedrill("heal", target));
      return kubedrill(verb, target, ...rest);
    },
  };
}

/**
 * Expects that the least of many timings is in a range. A busy host only ever adds time, so every timing must reach the
 * lower bound, and they are taken until one is under the upper.
 */
export async function expectLeast(measure, atLeastMs, atMostMs) {
  const timings = [];
  while (timings.length < 3 || (Math.min(...timings) > atMostMs && timings.length < 60)) {
    timings.push(await measure());
    expect(timings.at(-1)).toBeGreaterThanOrEqual(atLeastMs);
  }
  expect(Math.min(...timings), timings.join(" ")).toBeLessThanOrEqual(atMostMs);
  return Math.min(...timings);
}

export const expectDelay = (measure, ms) => expectLeast(measure, ms, 1.1 * ms);
export const expectNoDelay = (measure) => expectLeast(measure, 0, 10);
