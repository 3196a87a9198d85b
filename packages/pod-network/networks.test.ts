import { describe, expect, test } from "vitest";
import { ObjectCache } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import { aPod } from "#kube/objects.fixtures";
import { LOOPBACK_PORTS_ANNOTATION } from "./loopback-ports.ts";
import { podNetworkOf } from "./networks.ts";

const routed = podNetworkOf({ isolation: "namespaces" });
const loopback = podNetworkOf({ isolation: "none" });

const at = (host, port) => ({ host, port });
const mapping = (text) => ({ annotations: { [LOOPBACK_PORTS_ANNOTATION]: text } });
const POD = { ip: "10.244.1.2", loopbackPorts: new Map([[80, 20001]]) };
const FRONTEND = { clusterIp: "10.96.0.5", port: 80, nodePort: 30080 };
const PORTS = [{ port: 80 }, { port: 53, protocol: "UDP" }, { port: 9, protocol: "SCTP" }];
const serviceOf = (spec = {}) => ({
  metadata: mapping("80:20002"),
  spec: { type: "ClusterIP", clusterIP: "10.96.0.5", ports: PORTS, ...spec },
});

test.each([
  ["a pod's port", (network) => network.podAddress(POD, 80), at(POD.ip, 80), at("127.0.0.1", 20001)],
  [
    "a pod whose status gives a loopback address",
    (network) => network.podAddress({ ...POD, ip: "127.0.0.2" }, 80),
    undefined,
    at("127.0.0.1", 20001),
  ],
  ["a pod's undeclared port", (network) => network.podAddress(POD, 81), at(POD.ip, 81), undefined],
  [
    "a Service's port",
    (network) => network.serviceAddress(serviceOf(), 80),
    at("10.96.0.5", 80),
    at("127.0.0.1", 20002),
  ],
  ["a port that a Service lacks", (network) => network.serviceAddress(serviceOf(), 81), undefined, undefined],
  [
    "a probe of another host",
    (network) => network.probeAddress(POD, at("10.244.1.9", 80)),
    at("10.244.1.9", 80),
    { errno: "ENETUNREACH" },
  ],
  [
    "a probe of an undeclared port",
    (network) => network.probeAddress(POD, at(POD.ip, 81)),
    at(POD.ip, 81),
    { errno: "ECONNREFUSED" },
  ],
  [
    "a loopback port that a pod's annotation names",
    (network) => network.listensOnLoopback(POD, 20001),
    false,
    true,
  ],
  [
    "the proxy's listeners",
    (network) => network.proxyAddresses(FRONTEND, serviceOf()),
    [at("10.96.0.5", 80), at("10.200.0.1", 30080)],
    [at("127.0.0.1", 20002)],
  ],
  [
    "a ClusterIP Service's loopback ports",
    (network) => network.portsNeedingLoopback(serviceOf()),
    [],
    [80, 53],
  ],
  [
    "a NodePort Service's loopback ports",
    (network) => network.portsNeedingLoopback(serviceOf({ type: "NodePort" })),
    [80],
    [80, 53],
  ],
  [
    "a headless Service's loopback ports",
    (network) => network.portsNeedingLoopback(serviceOf({ clusterIP: "None" })),
    [],
    [],
  ],
  [
    "forwarding from the host",
    (network) => network.forwardingTarget(FRONTEND),
    at("10.96.0.5", 80),
    undefined,
  ],
])("%s, in each network", (_name, ask, whenRouted, onLoopback) => {
  expect(ask(routed)).toEqual(whenRouted);
  expect(ask(loopback)).toEqual(onLoopback);
});

describe("an endpoint", () => {
  const endpoint = { ip: POD.ip, port: 80, pod: "new" };

  test("is dialled as it is in the routed network, with no informer for pods", () => {
    const resolve = routed.endpointResolver(() => expect.unreachable());
    expect(resolve(endpoint)).toEqual(at(POD.ip, 80));
  });

  test("leads to the named pod's loopback port, and nowhere if no pod has its IP", () => {
    const pods = new ObjectCache();
    for (const [name, text] of Object.entries({ old: "80:20001", new: "80:20003" })) {
      const pod = aPod(name, { metadata: mapping(text), status: { podIP: POD.ip } });
      pods.put(keyOf(pod), pod);
    }
    const resolve = loopback.endpointResolver(() => pods);
    expect(resolve(endpoint)).toEqual(at("127.0.0.1", 20003));
    expect(resolve({ ...endpoint, ip: "10.244.1.9" })).toBeUndefined();
  });
});
