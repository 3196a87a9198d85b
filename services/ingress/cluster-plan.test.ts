import { expect, test } from "vitest";
import { aGateway, anIngress, aRoute, byKind, routingContext, to } from "#ingress/ingress.fixtures";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { ingressClasses, services } from "#kube/resources";
import { DEFAULT_INGRESS_SETTINGS } from "#protocol/settings/ingress";
import { planCluster } from "./cluster-plan.ts";
import { entryRouteOf } from "./entry-route.ts";
import { planStatuses } from "./status/statuses.ts";

const NOW = "2026-03-01T00:00:00Z";

/** Only an image with the tag `real` runs its own program. */
const planOf = (objects) =>
  planCluster(byKind(objects), routingContext({ runsOwnProgram: (image) => image.endsWith(":real") }));
const aClass = (controller, annotations) =>
  storedObject(ingressClasses, "public", { metadata: { annotations }, spec: { controller } });
const running = (container) =>
  aPod("controller", { metadata: { labels: { app: "edge" } }, spec: { containers: [container] } });
const web = anIngress("web", ["a.test/ Prefix web"], { ingressClassName: "public" });
const traefik = aClass("traefik.io/ingress-controller");

test.each([
  ["no class exists", [], true],
  ["its controller has no pod", [traefik], true],
  ["its controller is a stand-in", [traefik, running({ image: "traefik:v3" })], true],
  [
    "another class's controller is real",
    [aClass("k8s.io/ingress-nginx"), running({ image: "traefik:real" })],
    true,
  ],
  ["a real pod only has Traefik in its name", [traefik, running({ image: "traefik/whoami:real" })], true],
  ["its controller is real", [traefik, running({ image: "docker.io/traefik:real" })], false],
  [
    "a real pod names its controller",
    [aClass("x.test/y"), running({ image: "x:real", args: ["--class=x.test/y"] })],
    false,
  ],
  ["its class says so", [aClass("x.test/y", { "kubedrill.dev/controller": "own" })], false],
])("decides who serves an Ingress when %s", (_, objects, isServed) => {
  expect(planOf([web, ...objects]).routing.ingresses).toHaveLength(Number(isServed));
});

test("takes its address back when a real controller starts, and leaves that one's alone", () => {
  const [{ object: served }] = planStatuses(planOf([web, traefik]), NOW);
  const real = running({ image: "traefik:real" });
  expect(planStatuses(planOf([served, traefik]), NOW)).toEqual([]);
  expect(planStatuses(planOf([served, traefik, real]), NOW)[0].object.status).toEqual({ loadBalancer: {} });

  // An outage of the user's controller must stay one.
  const theirs = { ...web, status: { loadBalancer: { ingress: [{ ip: "127.0.0.1" }] } } };
  expect(planOf([theirs, traefik]).routing.ingresses).toEqual([]);
  expect(planStatuses(planOf([theirs, traefik]), NOW)).toEqual([]);
});

test("sends load to the Service of a real controller, with the rule's host", () => {
  const front = storedObject(services, "traefik", {
    spec: { selector: { app: "edge" }, ports: [{ port: 80 }] },
  });
  const plan = planOf([web, traefik, running({ image: "traefik:real" }), front]);
  const route = entryRouteOf(
    { kind: "Ingress", namespace: "default", name: "web" },
    plan,
    DEFAULT_INGRESS_SETTINGS,
  );
  expect(route).toMatchObject({ host: "a.test", service: { name: "traefik", port: 80 } });
  expect(route.loopbackPort).toBeUndefined();
});

test("gives Gateways and routes their conditions once, and keeps another controller's entry", () => {
  const gateway = aGateway("edge", [{}, { name: "raw", port: 5432, protocol: "TCP" }]);
  const theirs = { parentRef: { name: "other" }, controllerName: "x.test/y", conditions: [] };
  const route = { ...aRoute("web", [to("missing")]), status: { parents: [theirs] } };
  const written = planStatuses(planOf([gateway, route]), NOW).map(({ object }) => object);
  const summary = (conditions) => conditions.map(({ type, status, reason }) => `${type}=${status} ${reason}`);
  const [
    { status },
    {
      status: { parents },
    },
  ] = written;

  expect(summary(status.conditions)).toEqual([
    "Accepted=True ListenersNotValid",
    "Programmed=True Programmed",
  ]);
  expect(
    status.listeners.map(({ attachedRoutes, conditions }) => [attachedRoutes, summary(conditions)[0]]),
  ).toEqual([
    [1, "Accepted=True Accepted"],
    [0, "Accepted=False UnsupportedProtocol"],
  ]);
  expect(parents[0]).toBe(theirs);
  expect(summary(parents[1].conditions)).toEqual([
    "Accepted=True Accepted",
    "ResolvedRefs=False BackendNotFound",
  ]);
  expect(planStatuses(planOf(written), "2026-04-01T00:00:00Z")).toEqual([]);
});
