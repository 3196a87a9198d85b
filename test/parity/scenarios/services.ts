// Traffic through Services, against kube-proxy in its nftables mode.
import { ZONE_LABEL } from "#kube/node-affinity";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { group } from "../harness/run-scenario.ts";
import { object } from "./objects.ts";
import { CALL, tcpPort, Traffic } from "./traffic.ts";

const TRAFFIC = { follow: ["pods", "endpointSlices"], trace: [], runsPods: true };
const ON_NODE_NETWORK = { hostNetwork: true };
const NODE_PORT = { type: "NodePort" };
const EXTERNAL_LOCAL = { type: "NodePort", externalTrafficPolicy: "Local" };
const STICKY = { sessionAffinity: "ClientIP" };

const withTraffic = (scripts) =>
  Object.fromEntries(
    Object.entries(scripts).map(([name, script]) => [name, (s) => script(new Traffic(s), s)]),
  );

/** Starts pods `a` and `b` on the first two nodes, and `client` on the third. */
const startTwo = (t, spec = {}, ...more) =>
  t.start(spec, t.server("a", 0), t.server("b", 1), t.client("client", 2), ...more);

const podsIn = (outcomes) => [...new Set(outcomes.map((outcome) => outcome.split(" ")[0]))];
const otherOf = (name) => (name === "a" ? "b" : "a");

async function change(t, s, patch) {
  t.service = await s.patch("services", "web", patch);
  await t.untilRouted();
}

/** Which of `a` and `b` get datagrams over the next few that the client sends. Neither listens, so each counts them. */
async function datagramReceivers(t, s) {
  const counts = () =>
    Promise.all(
      ["a", "b"].map(async (name) =>
        Number(await t.exec(name, "awk '/^Udp: [0-9]/ {print $3}' /proc/net/snmp")),
      ),
    );
  const before = await counts();
  let added;
  await s.until(async () => {
    await t.exec("client", "for n in $(seq 20); do busybox logger $n; done");
    added = (await counts()).map((count, index) => count - before[index]);
    return added[0] + added[1] >= 20;
  });
  return ["a", "b"].filter((_, index) => added[index] > 0);
}

const SCRIPTS = {
  "connections spread over the pods, which see their client": async (t) => {
    await startTwo(t, {}, t.client("neighbour", 0));
    await t.call("client", t.clusterIp());
    await t.call("neighbour", t.clusterIp());
  },
  "a Service with no endpoints refuses": async (t) => {
    await t.start(NODE_PORT, t.client("client", 0), t.client("other", 1));
    await t.call("client", t.clusterIp());
    await t.call("client", t.nodePort(1));
  },
  "a pod's own refusal reaches the client": async (t, s) => {
    await t.start({ ports: [tcpPort({ targetPort: 9 })] }, t.server("a", 0), t.client("client", 1));
    await t.call("client", t.clusterIp());
    t.service = await s.patch("services", "web", { spec: { ports: [tcpPort()] } });
    await s.until(() => s.all("endpointSlices").some(({ ports }) => ports?.[0]?.port === 8080));
    await t.untilRouted();
    await t.call("client", t.clusterIp());
  },
  "a port that the Service lacks refuses, and a deleted Service times out": async (t, s) => {
    await t.start({}, t.server("a", 0), t.client("client", 1));
    await t.call("client", t.clusterIp(8080));
    await s.remove("services", "web");
    await t.untilRouted({ hasSlices: false });
    await t.call("client", t.clusterIp());
  },
  "an unready pod gets nothing until it is ready again": async (t) => {
    await startTwo(t);
    await t.setReady("a", false);
    await t.call("client", t.clusterIp());
    await t.setReady("b", false);
    await t.call("client", t.clusterIp());
    await t.setReady("a", true);
    await t.call("client", t.clusterIp());
  },
  "publishNotReadyAddresses routes to an unready pod": async (t) => {
    await startTwo(t, { publishNotReadyAddresses: true });
    await t.setReady("a", false);
    await t.call("client", t.clusterIp());
  },
  "terminating pods serve only while no pod is ready": async (t) => {
    await startTwo(t);
    await t.terminate("a");
    await t.call("client", t.clusterIp());
    await t.setReady("b", false);
    await t.call("client", t.clusterIp());
    await t.setReady("a", false);
    await t.call("client", t.clusterIp());
  },
  "a named target port is each pod's own": async (t) => {
    await t.start({}, t.server("a", 0), t.server("b", 1, { port: 9090 }), t.client("client", 2));
    await t.call("client", t.clusterIp());
  },
  "a pod reaches itself through its Service": async (t) => {
    await t.start({}, t.server("a", 0), t.server("b", 0));
    await t.call("a", t.clusterIp());
  },
  "a node reaches a ClusterIP": async (t) => {
    await t.start({}, t.server("a", 0), t.server("b", 1), t.client("host", 0, ON_NODE_NETWORK));
    await t.call("host", t.clusterIp());
  },
  "a pod on the node's network is an endpoint": async (t) => {
    const server = t.server("a", 0, { port: 18080, ...ON_NODE_NETWORK });
    await t.start({}, server, t.client("neighbour", 0), t.client("client", 1));
    for (const from of ["neighbour", "client", "a"]) await t.call(from, t.clusterIp());
  },
  "a Service with no selector follows the slice that is written for it": async (t, s) => {
    await t.start({ selector: undefined }, t.server("a", 0), t.client("client", 1));
    const slice = {
      addressType: "IPv4",
      ports: [{ name: "", port: 8080 }],
      endpoints: [{ addresses: [s.get("pods", "a").status.podIP] }],
    };
    await s.create(object("endpointSlices", "own", slice, { labels: { [SERVICE_NAME_LABEL]: "web" } }));
    await t.untilRouted();
    await t.call("client", t.clusterIp());
  },
  "a Service that names another proxy is not routed": async (t, s) => {
    await t.start({}, t.server("a", 0), t.client("client", 1));
    await change(t, s, { metadata: { labels: { "service.kubernetes.io/service-proxy-name": "other" } } });
    await t.call("client", t.clusterIp());
  },
  "an open connection outlives its endpoint and its Service": async (t, s) => {
    await t.start({ ports: [tcpPort({ targetPort: 8081 })] }, t.server("a", 0), t.client("client", 1));
    const connect = `tail -f /tmp/sent | busybox nc ${t.service.spec.clusterIP} 80 >/tmp/echoed`;
    await t.exec("client", `touch /tmp/sent; setsid sh -c '${connect}' </dev/null >/dev/null 2>&1 &`);
    const echo = async (word) => {
      await t.exec("client", `echo ${word} >>/tmp/sent`);
      await s.until(async () => (await t.exec("client", "cat /tmp/echoed")).endsWith(word));
      s.addStep(`the connection echoes "${word}"`);
    };
    await echo("one");
    await t.setReady("a", false);
    await echo("two");
    await s.remove("services", "web");
    await t.untilRouted({ hasSlices: false });
    await echo("three");
  },
  "a UDP flow stays on one pod until that pod leaves": async (t, s) => {
    await startTwo(t, { ports: [{ port: 514, protocol: "UDP" }] });
    // syslogd sends every message from one socket.
    await t.exec("client", `busybox syslogd -R ${t.service.spec.clusterIP}:514 </dev/null >/dev/null 2>&1`);
    const receivers = await datagramReceivers(t, s);
    s.addStep(`${receivers.length} pod gets the flow`);
    const [first] = receivers;
    await t.setReady(first, false, "that pod");
    await s.until(async () => (await datagramReceivers(t, s)).join() === otherOf(first));
    s.addStep("the other pod gets the flow");
    await t.setReady(first, true, "that pod");
    s.addStep(`the flow stays there: ${(await datagramReceivers(t, s)).join() === otherOf(first)}`);
  },
  "affinity keeps a client on one pod, and does not take it back to a pod that returns": async (t, s) => {
    await startTwo(t, STICKY);
    const reached = async () => podsIn(await t.outcomes("client", t.clusterIp()));
    const pods = await reached();
    s.addStep(`client reaches ${pods.length} pod`);
    for (const isReady of [false, true]) {
      await t.setReady(pods[0], isReady, "that pod");
      s.addStep(`client reaches only the other: ${(await reached()).join() === otherOf(pods[0])}`);
    }
  },
  "affinity is the same at the ClusterIP and at the node's port": async (t, s) => {
    await startTwo(t, { ...STICKY, ...NODE_PORT }, t.server("c", 2));
    const outcomes = [await t.outcomes("client", t.clusterIp()), await t.outcomes("client", t.nodePort(2))];
    s.addStep(`client reaches ${podsIn(outcomes.flat()).length} pod`);
  },
  "affinity ends after its time-out": async (t, s) => {
    await startTwo(t, { ...STICKY, sessionAffinityConfig: { clientIP: { timeoutSeconds: 1 } } });
    const call = `call ${t.service.spec.clusterIP} 80`;
    const script = `first=$(${call}); for n in $(seq 25); do sleep 2; [ "$(${call})" = "$first" ] || { echo yes; exit; }; done; echo no`;
    s.addStep(`a quiet client comes to another pod: ${await t.exec("client", `${CALL}; ${script}`)}`);
  },
  "a node port is open at every node, and hides the client": async (t) => {
    await startTwo(t, NODE_PORT);
    for (const node of [0, 1, 2]) await t.call("client", t.nodePort(node));
  },
  "externalTrafficPolicy Local keeps the client's address, and drops at a node with no pod": async (t) => {
    const hosts = [t.client("host-1", 0, ON_NODE_NETWORK), t.client("host-3", 2, ON_NODE_NETWORK)];
    await t.start(EXTERNAL_LOCAL, t.server("a", 0), t.server("b", 1), ...hosts);
    await t.call("host-3", t.nodePort(0));
    await t.call("host-3", t.nodePort(1));
    await t.call("host-1", t.nodePort(2));
  },
  "externalTrafficPolicy Local does not hold for the node and its pods": async (t) => {
    await startTwo(t, EXTERNAL_LOCAL, t.client("host", 2, ON_NODE_NETWORK));
    await t.call("client", t.nodePort(2));
    await t.call("host", t.nodePort(2));
    await t.call("client", t.clusterIp());
  },
  "health checks count a node's ready pods, while a terminating one still serves": async (t) => {
    const pods = [t.server("a", 0), t.server("b", 0), t.server("c", 1)];
    await t.start({ ...EXTERNAL_LOCAL, type: "LoadBalancer" }, ...pods, t.client("host", 2, ON_NODE_NETWORK));
    for (const node of [0, 1, 2]) await t.checkHealth("host", node);
    await t.terminate("c");
    await t.checkHealth("host", 1);
    await t.call("host", t.nodePort(1));
  },
  "internalTrafficPolicy Local uses only the node's own pods, except at a node port": async (t) => {
    await startTwo(t, { ...NODE_PORT, internalTrafficPolicy: "Local" }, t.client("neighbour", 0));
    await t.call("neighbour", t.clusterIp());
    await t.call("client", t.clusterIp());
    await t.call("client", t.nodePort(2));
  },
  "internalTrafficPolicy Local prefers a terminating pod to another node's": async (t) => {
    await t.start(
      { internalTrafficPolicy: "Local" },
      t.server("a", 0),
      t.server("b", 1),
      t.client("client", 0),
    );
    await t.terminate("a");
    await t.call("client", t.clusterIp());
  },
  "PreferSameNode uses the node's own pod while it is ready": async (t) => {
    await t.start(
      { trafficDistribution: "PreferSameNode" },
      t.server("a", 0),
      t.server("b", 1),
      t.client("client", 0),
    );
    await t.call("client", t.clusterIp());
    await t.setReady("a", false);
    await t.call("client", t.clusterIp());
  },
  "an external IP leads to the pods": async (t, s) => {
    const target = { what: "the external IP", ip: "10.200.0.250", port: 80 };
    await startTwo(t, { externalIPs: [target.ip] });
    await t.call("client", target);
    await change(t, s, { spec: { externalTrafficPolicy: "Local" } });
    await t.call("client", target);
  },
};

const ZONE_SCRIPTS = {
  "PreferClose keeps a client in its zone, if that has a ready pod": async (t, s) => {
    const setZone = async (node, zone) => {
      const path = s.path("nodes", s.nodes[node]);
      const { metadata } = await s.client.sendOrThrow("GET", path);
      s.cleanUpWith("PATCH", path, {
        metadata: { labels: { [ZONE_LABEL]: metadata.labels[ZONE_LABEL] ?? null } },
      });
      await s.client.sendOrThrow("PATCH", path, { metadata: { labels: { [ZONE_LABEL]: zone } } });
    };
    for (const [node, zone] of ["east", "west", "east"].entries()) await setZone(node, zone);
    await startTwo(t, { trafficDistribution: "PreferClose" }, t.client("neighbour", 1));
    await t.call("client", t.clusterIp());
    await t.call("neighbour", t.clusterIp());
    await setZone(2, "north");
    s.addStep("the client's node moves to a zone with no pod");
    await t.untilRouted();
    await t.call("client", t.clusterIp());
    await t.setReady("b", false);
    await t.call("neighbour", t.clusterIp());
  },
};

export default [
  ...group(TRAFFIC, withTraffic(SCRIPTS)),
  ...group({ ...TRAFFIC, alone: true }, withTraffic(ZONE_SCRIPTS)),
];
