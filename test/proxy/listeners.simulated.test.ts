// The proxy against the real API server and controllers, with sockets that only record where it would listen.
import { expect, onTestFinished, test } from "vitest";
import { deployments, services } from "#kube/resources";
import { formatAddress } from "#protocol/names/network";
import { SimulatedCluster } from "../../simulator/cluster.ts";
import { start } from "../../services/proxy/start.ts";

const GATEWAY = { host: "127.0.0.1", port: 10249, token: "token" };
const metadata = { name: "web", namespace: "default" };
const labels = { app: "web" };
const template = { metadata: { labels }, spec: { containers: [{ name: "app", image: "app" }] } };

async function clusterWithProxy(isolation) {
  const open = new Set();
  const listenOver = (protocol) => async (address) => {
    const name = `${protocol} ${formatAddress(address)}`;
    open.add(name);
    return { close: () => open.delete(name) };
  };
  const sockets = { listenTcp: listenOver("tcp"), listenUdp: listenOver("udp") };
  const startProxy = (deps) => start({ ...deps, launch: { ...deps.launch, gateway: GATEWAY }, sockets });
  // The proxy takes the place of a component that these tests do not need.
  const cluster = await SimulatedCluster.start({
    settings: { isolation },
    override: { hpa: () => startProxy },
    without: ["hpa/2"],
  });
  onTestFinished(() => cluster.stop());
  return { cluster, open, routedPods: () => cluster.component("hpa/1").handlerOf("listRoutedPods")() };
}

test.each([
  ["namespaces", ["tcp 10.96.0.10:53", "udp 10.96.0.10:53"], /^tcp 10\.96\.[\d.]+:80$/],
  ["none", [], /^tcp 127\.0\.0\.1:\d+$/],
])(
  "with isolation %s, it listens for a Service only while that has a ready pod",
  async (isolation, forDns, forService) => {
    const { cluster, open, routedPods } = await clusterWithProxy(isolation);
    const { api } = cluster.client;
    await cluster.run(api.create(services, { metadata, spec: { selector: labels, ports: [{ port: 80 }] } }));
    await cluster.clock.advance(3000);
    const before = [...open];
    const added = () => [...open].filter((name) => !before.includes(name));
    expect(before.filter((name) => name.endsWith(":53"))).toEqual(forDns);

    await cluster.run(
      api.create(deployments, { metadata, spec: { selector: { matchLabels: labels }, template } }),
    );
    await cluster.clock.advance(5000);
    expect(added()).toEqual([expect.stringMatching(forService)]);
    expect(routedPods()).toContainEqual(expect.stringMatching(/^default\/web-/));

    await cluster.run(api.delete(deployments, metadata));
    await cluster.clock.advance(40_000);
    expect(added()).toEqual([]);
  },
);
