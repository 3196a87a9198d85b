import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { systemClock } from "#base/system-clock";
import { SupervisorClient } from "#client/supervisor-client";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import { CONTROL_PLANE_IP } from "#protocol/names/network";
import { StateFolder } from "#state/state-folder";
import { pathOf } from "../support/api.ts";
import { ISOLATIONS, useCluster } from "../support/cluster.ts";
import { deployment, nameOf, pod, service, shellContainer } from "../support/objects.ts";
import { answerOn, readyPods, waitFor } from "../support/wait.ts";

const NS = "shop";
const BURST = { rate: "200", duration: "500ms" };
const web = (name, spec = {}) => service(name, { selector: { app: "web" }, ...spec });

describe.each(ISOLATIONS)("Services with isolation %s", (isolation) => {
  const cluster = useCluster({ isolation });
  let pods;
  const get = (name) => cluster.api.get("services", name, NS);
  const loopbackPort = async (name) => loopbackPortsOf((await get(name)).metadata).get(80);
  const connect = (name, port = 80) =>
    new SupervisorClient(
      { name: "default", folder: new StateFolder(join(cluster.home, "default")) },
      systemClock(),
    ).connectToBackends({
      namespace: NS,
      name,
      port,
    });
  const load = (name, ...flags) => cluster.load(NS, `svc/${name}`, BURST, ...flags);

  beforeAll(async () => {
    await cluster.apply(
      NS,
      deployment("web"),
      web("sticky", { sessionAffinity: "ClientIP" }),
      web("public", { type: "LoadBalancer" }),
      web("peers", { clusterIP: "None" }),
      web("astray", { ports: [{ port: 80, targetPort: 8081 }] }),
      service("nobody"),
      web("web"),
    );
    pods = await readyPods(cluster, NS, 3);
    await waitFor(
      "routes to all of them",
      async () => Object.keys((await load("web")).requestsByPod).length === 3,
    );
  });

  test("load reaches every ready pod, or one with affinity, or none without endpoints", async () => {
    const spread = await load("web");
    expect(spread).toMatchObject({ sent: 100, ok: 100 });
    expect(Object.keys(spread.requestsByPod).sort()).toEqual(pods.map(nameOf).sort());
    expect(Object.values((await load("sticky")).requestsByPod)).toEqual([100]);
    expect((await load("nobody")).failuresByCause).toEqual({ "no-endpoint": 100 });
  });

  test("the proxy says which backends of a Service port take a connection", async () => {
    const all = (port, outcome) => new Set(pods.map((each) => ({ pod: nameOf(each), port, outcome })));
    expect(new Set(await connect("web"))).toEqual(all(8080, "connected"));
    await expect.poll(async () => new Set(await connect("astray"))).toEqual(all(8081, "refused"));
    expect([await connect("nobody"), await connect("web", 81), await connect("absent")]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test("a LoadBalancer is open on the host, and every published port outlasts the proxy", async () => {
    expect((await get("public")).status.loadBalancer.ingress).toMatchObject([{ ip: "127.0.0.1" }]);
    const names = isolation === "none" ? ["public", "web"] : ["public"];
    const ports = await Promise.all(names.map(loopbackPort));
    for (const port of ports) await answerOn(port);
    await cluster.kubedrill("kill", "proxy");
    await cluster.kubedrill("start", "proxy");
    for (const port of ports) await answerOn(port);
    expect(await Promise.all(names.map(loopbackPort))).toEqual(ports);
  });

  test("a NodePort Service has its port from birth, and keeps the version that its creator was given", async () => {
    const path = pathOf("services", NS);
    const send = async (method, to, object) => {
      const { status, body } = await cluster.api.send(to, { method, body: JSON.stringify(object) });
      expect(status, body).toBeLessThan(300);
      return JSON.parse(body);
    };
    const draft = web("fresh", { type: "NodePort", ports: [{ name: "a", port: 80, targetPort: 8080 }] });
    const created = await send("POST", path, draft);
    const port = loopbackPortsOf(created.metadata).get(80);
    await answerOn(port);
    expect(await cluster.hostPortOf(`${NS}/fresh:80`)).toBe(port);
    // As `kubectl replace` does, this leaves the annotation out.
    expect((await send("PUT", `${path}/fresh`, draft)).metadata).toEqual(created.metadata);

    created.spec.ports.push({ name: "b", port: 81, targetPort: 8080 });
    const updated = await send("PUT", `${path}/fresh`, created);
    expect(loopbackPortsOf(updated.metadata).get(80)).toBe(port);
    await answerOn(loopbackPortsOf(updated.metadata).get(81));
    expect((await get("fresh")).metadata.resourceVersion).toBe(updated.metadata.resourceVersion);
  });

  if (isolation === "namespaces") {
    test("a pod finds Services by name and node port, and is refused by one without endpoints", async () => {
      const { nodePort } = (await get("public")).spec.ports[0];
      const targets = [
        "web",
        `web.${NS}`,
        "peers:8080",
        `${CONTROL_PLANE_IP}:${nodePort}`,
        "nobody",
        "missing",
      ];
      const script = `for to in ${targets.join(" ")}; do busybox wget -qO/dev/null $to 2>&1 && echo ok; done; true`;
      await cluster.apply(NS, pod("client", shellContainer(script), { restartPolicy: "Never" }));
      await waitFor(
        "the client",
        async () => (await cluster.api.get("pods", "client", NS)).status.phase === "Succeeded",
      );
      expect((await cluster.kubectl("logs", "-n", NS, "client")).trim().split("\n")).toEqual([
        ...["ok", "ok", "ok", "ok"],
        expect.stringContaining("Connection refused"),
        expect.stringContaining("bad address 'missing'"),
      ]);
    });
  }

  test("requests to a killed node's pods time out, with the API server down too", async () => {
    const { nodeName } = pods[0].spec;
    const lost = pods.filter(({ spec }) => spec.nodeName === nodeName).map(nameOf);
    await cluster.kubedrill("kill", `node/${nodeName}`);
    await cluster.kubedrill("kill", "api-server");
    const tried = await connect("web");
    expect(
      tried
        .filter(({ outcome }) => outcome === "timeout")
        .map(({ pod }) => pod)
        .sort(),
    ).toEqual(lost.sort());
    const { failuresByCause, failuresByPod } = await load("web");
    expect(Object.keys(failuresByCause)).toEqual(["timeout"]);
    expect(Object.keys(failuresByPod).sort()).toEqual(lost.sort());
  });
});
