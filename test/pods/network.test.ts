import { once } from "node:events";
import { Agent, get } from "node:http";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { useCluster } from "../support/cluster.ts";
import { deployment, httpProbe, member, nameOf, pod, service, webContainer } from "../support/objects.ts";
import { Space, until } from "../support/space.ts";
import { readyPods, waitFor } from "../support/wait.ts";

const cluster = useCluster({ nodes: 2 });

const netexec = (overrides = {}, ...flags) =>
  webContainer({
    image: "agnhost",
    args: ["netexec", ...flags],
    readinessProbe: httpProbe("/readyz", { timeoutSeconds: 10 }),
    ...overrides,
  });
const web = (replicas, container = netexec(), podSpec = {}) =>
  deployment("web", { replicas, container, podSpec });

/** Shell that prints which pod answers there, once one does. */
const ask = (host) => `${until(`wget -T 10 -qO- http://${host}/hostname 2>/dev/null`)}; echo`;
const askByUdp = (host, port) =>
  `bash -c 'exec 3<>/dev/udp/${host}/${port}; ${until("{ echo hostname >&3; timeout 1 dd bs=99 count=1 <&3; } 2>/dev/null")}'; echo`;

/** Gives a function that asks the Service's port on the host which pod answers. */
async function fromHost(space) {
  const port = await cluster.hostPortOf(`${space.name}/web:80`);
  return async (agent = false) => {
    const [response] = await once(get({ host: "127.0.0.1", port, path: "/hostname", agent }), "response");
    return text(response);
  };
}

const twenty = async (answer) => [...new Set(await Promise.all(Array.from({ length: 20 }, () => answer())))];

describe.concurrent("from a pod", () => {
  test("a Service answers at its names, its ClusterIP and its node port, over TCP and UDP", async () => {
    const ports = [
      { name: "web", port: 80, targetPort: "http" },
      { name: "datagrams", port: 81, targetPort: 8081, protocol: "UDP" },
    ];
    const space = await Space.of(cluster, web(1), service("web", { type: "NodePort", ports }));
    const full = `web.${space.name}.svc.cluster.local`;
    await space.apply({ ...service("alias"), spec: { type: "ExternalName", externalName: full } });
    const [server] = await readyPods(cluster, space.name, 1);
    const { spec } = await space.get("services", "web");
    const hosts = [
      "web",
      `web.${space.name}`,
      full,
      "alias",
      spec.clusterIP,
      `10.200.0.1:${spec.ports[0].nodePort}`,
    ];
    const lines = await space.run("client", [...hosts.map(ask), askByUdp("web", 81)].join("\n"));
    expect(lines).toEqual(Array(hosts.length + 1).fill(nameOf(server)));
  });

  test("a Service with no endpoints refuses, and an unknown name is not found", async () => {
    const space = await Space.of(cluster, service("web"));
    const script = `${until("getent hosts web >/dev/null")}; wget -T 20 -qO- web; nc -zv -w 5 web 80 2>/dev/null || echo closed; wget -q nobody`;
    expect(await space.run("client", script)).toEqual([
      expect.stringContaining("Connection refused"),
      "closed",
      "wget: bad address 'nobody'",
    ]);
  });

  test("a headless Service names its ready pods, and each pod knows its full name", async () => {
    const db = (name, path) =>
      member("db", name, netexec({ readinessProbe: httpProbe(path, { timeoutSeconds: 10 }) }), {
        hostname: name,
        subdomain: "db",
      });
    const members = [db("db-0", "/"), db("db-1", "/"), db("db-2", "/echo?code=503")];
    const space = await Space.of(cluster, service("db", { clusterIP: "None" }), ...members);
    const ips = await Promise.all(
      ["db-0", "db-1"].map(async (name) => (await space.ready(name)).status.podIP),
    );
    await space.event("db-2", "Unhealthy");

    const script = `${ask("db-0.db:8080")}; ${ask("db-1.db:8080")}; hostname -f
      getent hosts ${ips[1]} | awk '{ print $2 }'; getent hosts db-2.db; getent hosts db | cut -d" " -f1`;
    const lines = await space.run("client", script, {}, { hostname: "me", subdomain: "db" });
    const domain = `db.${space.name}.svc.cluster.local`;
    expect(lines.slice(0, 4)).toEqual(["db-0", "db-1", `me.${domain}`, `db-1.${domain}`]);
    expect(lines.slice(4).sort()).toEqual(ips.sort());
  });

  test("a hostPort and a hostNetwork pod answer at their node's address", async () => {
    const ports = [
      { containerPort: 8080, hostPort: 7080 },
      { containerPort: 8081, hostPort: 7081, protocol: "UDP" },
    ];
    const onNode = { ports: [], readinessProbe: { tcpSocket: { port: 7090 }, periodSeconds: 1 } };
    const mapped = (name) => pod(name, netexec({ ports }), { nodeName: "node-1" });
    const space = await Space.of(
      cluster,
      mapped("mapped"),
      pod("direct", netexec(onNode, "--http-port=7090", "--udp-port=-1"), {
        nodeName: "node-1",
        hostNetwork: true,
      }),
    );
    const { hostIP, podIP } = (await space.ready("direct")).status;
    expect(podIP).toBe(hostIP);
    const script = [ask(`${hostIP}:7080`), askByUdp(hostIP, 7081), ask(`${hostIP}:7090`)].join("\n");
    expect(await space.run("far", script, {}, { nodeName: "node-2" })).toEqual([
      "mapped",
      "mapped",
      "node-1",
    ]);

    await space.remove("mapped");
    await space.apply(mapped("next"));
    expect(await space.run("near", script, {}, { nodeName: "node-1" })).toEqual(["next", "next", "node-1"]);
  });
});

describe.concurrent("from the host", () => {
  test("a LoadBalancer spreads connections, keeps each on its pod, and honours affinity", async () => {
    const space = await Space.of(cluster, web(3), service("web", { type: "LoadBalancer" }));
    const answer = await fromHost(space);
    await waitFor("all three to answer", async () => (await twenty(answer)).length === 3);
    expect((await space.get("services", "web")).status.loadBalancer.ingress).toMatchObject([
      { ip: "127.0.0.1" },
    ]);

    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    expect(await twenty(() => answer(agent)).finally(() => agent.destroy())).toHaveLength(1);

    await space.apply(service("web", { type: "LoadBalancer", sessionAffinity: "ClientIP" }));
    const [chosen] = await waitFor("one pod to get all", async () => {
      const names = await twenty(answer);
      return names.length === 1 && names;
    });
    expect(await twenty(answer)).toEqual([chosen]);
  });

  test("a terminating pod serves only while no other is ready", async () => {
    const lingering = (name) =>
      member("web", name, netexec({ lifecycle: { preStop: { sleep: { seconds: 150 } } } }), {
        terminationGracePeriodSeconds: 150,
      });
    const space = await Space.of(cluster, lingering("old"), service("web", { type: "NodePort" }));
    const answer = await fromHost(space);
    await waitFor("the pod to answer", answer);
    await space.kubectl("delete", "pod", "old", "--wait=false");
    const { conditions } = await waitFor("its endpoint to be terminating", async () =>
      (await cluster.api.list("endpointSlices", space.name))[0].endpoints?.find(
        ({ conditions }) => conditions.terminating,
      ),
    );
    expect(conditions).toEqual({ ready: false, serving: true, terminating: true });

    // Routes change at most once a second, so this outlasts the change.
    expect(await cluster.load(space.name, "svc/web", { rate: 10, duration: "2s" })).toMatchObject({ ok: 20 });
    expect(await twenty(answer)).toEqual(["old"]);

    await space.apply(lingering("new"));
    await waitFor("only the new pod to answer", async () => (await twenty(answer)).join() === "new");
    expect((await space.get("pods", "old")).status.phase).toBe("Running");
  });
});
