// Runs in a virtual machine, in a network namespace that stands for a node with three pods. It applies flows as the
// supervisor does, and prints what it measured.
import { pino } from "pino";
import { systemClock } from "#base/system-clock";
import { NetworkNamespace } from "#netfilter/network-namespace";
import { findDelayMechanism } from "#netfilter/shaping";
import { NamespaceFaults } from "../../services/supervisor/faults/traffic/namespace-faults.ts";
import { NetemQueues } from "../../services/supervisor/faults/traffic/netem-queues.ts";

const [WEB, DB, OTHER] = [2, 3, 4].map((host) => `10.244.1.${host}`);
const SERVICE = "10.96.0.20";

const SET_UP = `echo 1 >/proc/sys/net/ipv4/ip_forward
for pod in ${WEB} ${DB} ${OTHER}; do
  ip netns add $pod
  ip link add $pod up type veth peer name eth0 netns $pod
  ip address add 10.244.1.1/32 dev $pod
  printf '%s\\n' "address add $pod/32 dev eth0" "link set eth0 up" "route add default via 10.244.1.1 dev eth0 onlink" |
    ip -n $pod -batch -
  ip route add $pod/32 dev $pod
done`;
const SERVICE_RULE = `table ip services { chain prerouting {
  type nat hook prerouting priority -100; ip daddr ${SERVICE} dnat to ${DB}; }; }`;

const namespace = new NetworkNamespace({ nft: process.argv[2], conntrack: "" });

/** The least round trip in milliseconds. */
async function ping(from, to, count = 10) {
  const enter = from ? ["nsenter", `--net=/run/netns/${from}`] : [];
  const output = await namespace.run([...enter, "busybox", "ping", "-q", "-i", "0.1", "-c", `${count}`, to]);
  return Number(/min\/avg\/max = ([\d.]+)/.exec(output)[1]);
}

const toDb = (ruleId, sources, action) => ({ ruleId, sources, destinations: [DB], action });
const delay = (delayMs, jitterMs = 0) => ({ type: "delay", delayMs, jitterMs });

async function measure() {
  await namespace.run(["sh", "-ec", SET_UP]);
  await namespace.nft(SERVICE_RULE);
  const deps = { clock: systemClock(), log: pino() };
  const faults = new NamespaceFaults(namespace, ["10.244.1.1"], new NetemQueues(namespace), deps);
  const result = { mechanism: await findDelayMechanism((command) => namespace.run(command)) };

  const fromWeb = toDb(1, [WEB], delay(200));
  await faults.apply([fromWeb]);
  Object.assign(result, { delayed: await ping(WEB, SERVICE), other: await ping(OTHER, SERVICE) });
  Object.assign(result, { counts: await faults.takeCounts() });

  const cap = { type: "throttle", bitsPerSecond: 1e6, per: "destinations" };
  await faults.apply([fromWeb, toDb(2, undefined, delay(100)), toDb(3, undefined, cap)]);
  Object.assign(result, { overlapping: await ping(WEB, SERVICE), fromNode: await ping(undefined, DB) });

  await faults.apply([toDb(4, undefined, delay(200, 150))]);
  Object.assign(result, { jittered: await ping(WEB, DB, 30) });

  await faults.clear();
  const left = await namespace.run(["sh", "-c", "ip link; ip rule"]);
  return { ...result, healed: await ping(WEB, SERVICE), left: left.match(/slow|fwmark/g) };
}

void measure().then((result) => console.log(`RESULT ${JSON.stringify(result)}`));
