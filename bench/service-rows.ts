// What a Service costs: for each request through it, and for the rules of many.
import { endpointSlices, pods, services } from "#kube/resources";
import type { Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { findProgram } from "#toolbox/programs";
import { sized, STAND_IN_IMAGE, type Figures, type MeasuredCluster, type Row } from "./measured-cluster.ts";

const WRK = findProgram("wrk");
const WRK_SECONDS = 3;
const WRK_ROUNDS = 3;
const SERVICES = 2000;
const ENDPOINTS = 3;
const CONCURRENT_WRITES = 32;
const NODES = ["node-1", "node-2", "node-3"];

/**
 * Each run of wrk has a port of its own. The kernel tracks a closed connection for two minutes, so a run on a port that
 * an earlier one used would spend its time on the search for a free source port.
 */
const RUN_PORTS = Array.from({ length: 4 * WRK_ROUNDS }, (_, run) => 8100 + run);

const exec = ({ access }: MeasuredCluster, pod: string, ...command: string[]): Promise<string> =>
  access.kubedrill("kubectl", "exec", pod, "--", ...command);

/** Starts a pod on each of these nodes, named as its node is, in which to run commands. */
async function startClients(
  cluster: MeasuredCluster,
  nodes: readonly string[],
  image = "busybox",
): Promise<void> {
  for (const nodeName of nodes) {
    const containers = [{ name: "app", image, command: ["sleep", "3600"] }];
    await cluster.create(pods, nodeName, { spec: { nodeName, containers } });
  }
  await cluster.access.kubedrill("kubectl", "wait", "--for=condition=Ready", "--timeout=2m", "pod", "--all");
}

/** Waits inside a pod until a Service takes connections. An attempt before then is dropped, so the attempts overlap. */
function untilConnects(cluster: MeasuredCluster, pod: string, { spec }: Service): Promise<string> {
  const attempt = 'nc -z -w 1 "$0" 80 && touch "/tmp/$0"';
  const script = `until [ -e "/tmp/$0" ]; do (${attempt}) >/dev/null 2>&1 & sleep 0.1; done`;
  return exec(cluster, pod, "sh", "-c", script, spec.clusterIP ?? "");
}

async function startServer(cluster: MeasuredCluster): Promise<void> {
  const ports = [8080, ...RUN_PORTS].map((containerPort) => ({ containerPort }));
  const spec = { nodeName: "node-1", containers: [{ name: "app", image: STAND_IN_IMAGE, ports }] };
  await cluster.create(pods, "web", {
    metadata: { name: "web", namespace: "default", labels: { app: "web" } },
    spec,
  });
}

const podIpOf = async ({ access }: MeasuredCluster, name: string): Promise<string> =>
  (await access.api.get(pods, { namespace: "default", name }))?.status.podIP ?? "";

async function requestRates(cluster: MeasuredCluster): Promise<Figures> {
  if (!WRK) return { "wrk (not installed)": [] };
  const ports = [
    { name: "ready", port: 80, targetPort: 8080 },
    ...RUN_PORTS.map((port) => ({ name: `run-${port}`, port })),
  ];
  const service = await cluster.create(services, "web", { spec: { selector: { app: "web" }, ports } });
  await startServer(cluster);
  await startClients(cluster, ["node-2"]);
  await untilConnects(cluster, "node-2", service);
  const unusedPorts = [...RUN_PORTS];
  const rateAt = async (ip: string, flags: readonly string[]): Promise<number> => {
    const output = await exec(
      cluster,
      "node-2",
      WRK,
      "-t1",
      "-c16",
      `-d${WRK_SECONDS}s`,
      ...flags,
      `http://${ip}:${unusedPorts.shift()}/`,
    );
    const rate = /Requests\/sec:\s+([\d.]+)/.exec(output)?.[1];
    if (!rate || /Socket errors|Non-2xx/.test(output)) throw new Error(`wrk failed: ${output}`);
    return Number(rate);
  };
  const podIp = await podIpOf(cluster, "web");
  const figures: Figures = {};
  for (const [kind, flags] of Object.entries({
    "keep-alive": [],
    "new connections": ["-H", "Connection: close"],
  })) {
    // In turn, so that a change in the machine's load affects both alike.
    for (let round = 0; round < WRK_ROUNDS; round++) {
      const direct = await rateAt(podIp, flags);
      const routed = await rateAt(service.spec.clusterIP ?? "", flags);
      (figures[`${kind}: pod's address (requests/s)`] ??= []).push(direct);
      (figures[`${kind}: Service (requests/s)`] ??= []).push(routed);
      (figures[`${kind}: Service ÷ pod's address`] ??= []).push(routed / direct);
    }
  }
  return figures;
}

/** Creates Services with slices written for them, so that the time is not that of the endpoints controller. */
async function createServices(
  cluster: MeasuredCluster,
  count: number,
  podIps: readonly string[],
): Promise<Service[]> {
  const created: Service[] = [];
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < count) {
      const name = `service-${next++}`;
      await cluster.create(endpointSlices, name, {
        metadata: { name, namespace: "default", labels: { [SERVICE_NAME_LABEL]: name } },
        addressType: "IPv4",
        ports: [{ name: "", port: 8080 }],
        endpoints: podIps.map((ip) => ({ addresses: [ip] })),
      });
      created.push(await cluster.create(services, name, { spec: { ports: [{ port: 80 }] } }));
    }
  };
  await Promise.all(Array.from({ length: CONCURRENT_WRITES }, work));
  return created;
}

async function programmingTimes(cluster: MeasuredCluster): Promise<Figures> {
  const { kubedrill, api } = cluster.access;
  await cluster.deployAndWait("web", ENDPOINTS, {
    name: "app",
    image: STAND_IN_IMAGE,
    ports: [{ containerPort: 8080 }],
  });
  const podIps = (await api.list(pods)).flatMap(({ status }) => status.podIP ?? []);
  await startClients(cluster, NODES);
  const onEveryNode = (script: string): Promise<unknown> =>
    Promise.all(NODES.map((node) => exec(cluster, node, "sh", "-ec", script)));
  const untilRouted = (service: Service | undefined): Promise<unknown> =>
    Promise.all(NODES.map((node) => untilConnects(cluster, node, service as Service)));

  // The proxy is down as the Services are written, so that it has all their rules to make at once.
  await kubedrill("kill", "proxy");
  const created = await createServices(cluster, sized(SERVICES), podIps);
  const all = await cluster.measure(() =>
    Promise.all([kubedrill("start", "proxy"), untilRouted(created.at(-1))]),
  );
  // New rules come into use together, so a sample shows that the last Service did not come early.
  const sample = created.filter((_, index) => index % 50 === 0).map(({ spec }) => spec.clusterIP);
  await onEveryNode(`for ip in ${sample.join(" ")}; do nc -z -w 2 $ip 80; done`);

  const ports = [{ port: 80, targetPort: 8080 }];
  const oneMore = await cluster.measure(async () =>
    untilRouted(await cluster.create(services, "web", { spec: { selector: { app: "web" }, ports } })),
  );
  return {
    "from the proxy's start until every node routes them (s)": [all.seconds],
    "CPU for that (s)": [all.cpuSeconds],
    "one more Service (s)": [oneMore.seconds],
  };
}

export const SERVICE_ROWS: Record<string, Row> = {
  "service-rate": {
    title: "wrk in a pod, on a stand-in on another node: through a Service, and at the pod's own address",
    target: "a Service at 0.8 of the pod's address or better",
    cluster: { nodes: 2, images: [] },
    run: requestRates,
  },
  "service-rules": {
    title: `${sized(SERVICES)} Services of ${ENDPOINTS} endpoints each, programmed on ${NODES.length} nodes`,
    target: "under 5 s",
    cluster: { images: [] },
    run: programmingTimes,
  },
};
