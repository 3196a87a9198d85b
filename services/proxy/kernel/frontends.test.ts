import { describe, expect, test } from "vitest";
import { routesOf } from "../routing/routes.ts";
import { aService, aSlice } from "../services.fixtures.ts";
import { controlPlaneFrontends, nodeFrontends } from "./frontends.ts";
import { healthAnswer } from "./health-checks.ts";

const NODE = { name: "node-1", index: 1 };
const DRAINING = { ready: false, serving: true, terminating: true };
const EXPOSED = { type: "NodePort", ports: [{ name: "http", port: 80, nodePort: 30080 }] };
const LOCAL = { ...EXPOSED, externalTrafficPolicy: "Local" };

const at = (ip, conditions = {}) => ({ addresses: [ip], nodeName: `node-${ip.split(".")[2]}`, conditions });
const [HERE, THERE, HOLLOW] = [at("10.244.1.2"), at("10.244.2.2"), at("10.128.7.2")];
const routes = (spec, endpoints, rest) => routesOf(aService("web", spec, rest), [aSlice("web", endpoints)]);

function describeAction({ type, addresses, hollowCount, masquerades }) {
  if (type !== "forward") return type;
  return [...addresses, hollowCount && `${hollowCount} hollow`, masquerades && "masqueraded"]
    .filter(Boolean)
    .join(" ");
}

const summary = (frontends) =>
  Object.fromEntries(
    frontends
      .filter(({ scope }) => scope !== "address")
      .map(({ scope, ip, port, action }) => [
        `${ip}:${port}${scope === "all" ? "" : " inside"}`,
        describeAction(action),
      ]),
  );
const onNode = (...args) => summary(nodeFrontends(routes(...args), NODE));

describe("on a node", () => {
  test("a node port hides its client, and a ClusterIP does not", () => {
    expect(onNode(EXPOSED, [HERE, THERE])).toEqual({
      "10.96.0.5:80": "10.244.1.2:8080 10.244.2.2:8080",
      "10.200.0.11:30080": "10.244.1.2:8080 10.244.2.2:8080 masqueraded",
    });
  });

  test.each([
    [[HERE, THERE], "10.244.1.2:8080", "10.244.1.2:8080 10.244.2.2:8080"],
    [[THERE], "drop", "10.244.2.2:8080"],
    [[], "refuse", "refuse"],
  ])("a Local node port keeps outside clients to the node's pods: %#", (endpoints, outside, inside) => {
    expect(onNode(LOCAL, endpoints)).toMatchObject({
      "10.200.0.11:30080": outside,
      "10.200.0.11:30080 inside": inside,
    });
  });

  test("internalTrafficPolicy holds for the ClusterIP alone", () => {
    expect(onNode({ ...EXPOSED, internalTrafficPolicy: "Local" }, [THERE])).toEqual({
      "10.96.0.5:80": "drop",
      "10.200.0.11:30080": "10.244.2.2:8080 masqueraded",
    });
  });

  test("hollow pods take their share, and have no address in the rules", () => {
    expect(onNode({}, [HOLLOW, HERE])).toEqual({ "10.96.0.5:80": "10.244.1.2:8080 1 hollow" });
  });

  test("external IPs are routed, except those that the cluster depends on, or that are not IPv4", () => {
    const externalIPs = [
      "10.9.9.9",
      "10.200.0.1",
      "10.200.0.2",
      "10.200.0.12",
      "10.96.0.1",
      "fd00::1",
      "010.1.1.1",
    ];
    const spec = { externalIPs, ports: [{ name: "http", port: 10250 }] };
    expect(Object.keys(onNode(spec, [HERE]))).toEqual(["10.96.0.5:10250", "10.9.9.9:10250"]);
  });

  test("a load balancer's address is routed unless the load balancer is a proxy", () => {
    const ingress = [
      { ip: "10.9.9.1", ipMode: "VIP" },
      { ip: "10.9.9.2", ipMode: "Proxy" },
      { hostname: "lb" },
    ];
    const frontends = onNode({ type: "LoadBalancer" }, [HERE], { status: { loadBalancer: { ingress } } });
    expect(Object.keys(frontends)).toEqual(["10.96.0.5:80", "10.9.9.1:80"]);
  });

  test("no endpoint's text but an address reaches the rules", () => {
    const endpoints = ["10.244.1.2 }; flush ruleset", "127.0.0.1", "0.0.0.0", "localhost"].map((ip) =>
      at(ip),
    );
    expect(onNode({}, endpoints)).toEqual({ "10.96.0.5:80": "refuse" });
  });
});

test("the host's port gives each node with a pod an equal share under the Local policy, and each pod otherwise", () => {
  const endpoints = [HERE, at("10.244.1.3"), THERE, at("10.244.3.2", DRAINING)];
  const fromHost = (spec) => summary(controlPlaneFrontends(routes(spec, endpoints)))["10.97.0.5:80"];
  expect(fromHost(LOCAL)).toBe("10.200.0.11:30080 10.200.0.12:30080");
  expect(fromHost(EXPOSED)).toBe("10.244.1.2:8080 10.244.1.3:8080 10.244.2.2:8080");
  expect(fromHost({})).toBeUndefined();
});

test("a node passes its health check only with a ready pod", () => {
  const own = routes(LOCAL, [HERE, at("10.244.2.2", DRAINING)]);
  expect(["node-1", "node-2", "node-3"].map((node) => healthAnswer("default/web", own, node).status)).toEqual(
    [200, 503, 503],
  );
});
