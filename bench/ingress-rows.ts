// What the built-in Ingress controller and NetworkPolicies cost.
import { ingresses, networkPolicies, services } from "#kube/resources";
import { secondsOf, sized, STAND_IN_IMAGE, type MeasuredCluster, type Row } from "./measured-cluster.ts";

const RATE = 500;
const POLICIES = sized(200);
const STAND_IN = { name: "app", image: STAND_IN_IMAGE, ports: [{ containerPort: 8080 }] };

interface LoadResult {
  readonly ok: number;
  readonly failed: number;
  readonly latencyMs: { readonly p50: number; readonly p99: number };
}

async function load({ access }: MeasuredCluster, target: string, ...flags: string[]): Promise<LoadResult> {
  return JSON.parse(await access.kubedrill("load", target, ...flags, "-o", "json")) as LoadResult;
}

/** Resolves once a short load succeeds, or once it fails. */
async function untilReachable(cluster: MeasuredCluster, target: string, wanted: boolean): Promise<void> {
  for (let tries = 0; tries < 100; tries++) {
    const { ok } = await load(cluster, target, "--rate", "10", "--duration", "100ms", "--timeout", "200ms");
    if (ok > 0 === wanted) return;
  }
  throw new Error(`${target} did not become ${wanted ? "reachable" : "unreachable"}`);
}

async function deployWeb(cluster: MeasuredCluster): Promise<void> {
  await cluster.create(services, "web", {
    spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] },
  });
  await cluster.deployAndWait("web", 2, STAND_IN);
  await untilReachable(cluster, "svc/web", true);
}

export const INGRESS_ROWS: Record<string, Row> = {
  ingress: {
    title: `${RATE} requests a second on kept connections, through an Ingress and through its Service`,
    target: "no failure",
    cluster: { nodes: 1 },
    async run(cluster) {
      await deployWeb(cluster);
      const defaultBackend = { service: { name: "web", port: { number: 80 } } };
      await cluster.create(ingresses, "web", { spec: { defaultBackend } });
      const flags = ["--rate", String(RATE), "--duration", "10s", "--keep-alive"];
      const [direct, through] = [
        await load(cluster, "svc/web", ...flags),
        await load(cluster, "ingress/web", ...flags),
      ];
      return {
        failures: [direct.failed + through.failed],
        "p50 through the Service (ms)": [direct.latencyMs.p50],
        "p50 through the Ingress (ms)": [through.latencyMs.p50],
        "p99 through the Ingress (ms)": [through.latencyMs.p99],
      };
    },
  },
  policies: {
    title: `One more NetworkPolicy on pods that have ${POLICIES}, until a load shows its effect`,
    target: "under 2 s, with the start of the load",
    cluster: { nodes: 1 },
    async run(cluster) {
      await deployWeb(cluster);
      const allow = (port: number): Promise<unknown> =>
        cluster.create(networkPolicies, `port-${port}`, {
          spec: { podSelector: {}, ingress: [{ ports: [{ port }] }] },
        });
      for (let port = 1; port <= POLICIES; port++) await allow(port);
      await untilReachable(cluster, "svc/web", false);
      const seconds = await secondsOf(async () => {
        await allow(8080);
        await untilReachable(cluster, "svc/web", true);
      });
      return { seconds: [seconds] };
    },
  },
};
