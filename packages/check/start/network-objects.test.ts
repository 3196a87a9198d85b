import { expect, test } from "vitest";
import { SnapshotView } from "#diagnosis/snapshot-view";
import { aGateway, anIngress, aRoute, nginx, to } from "#ingress/ingress.fixtures";
import { policyOf, snapshotWith, subjectOf } from "#diagnosis/network.fixtures";
import { entryFor } from "../analysis/entries.ts";
import { missingGatewaysOf } from "./added-gateways.ts";
import { judgeNetworkObject } from "./network-objects.ts";

const shop = (...lines) => anIngress("shop", lines, { ingressClassName: "nginx" });
const allowing = (name) =>
  policyOf("Ingress", [{ from: [{ namespaceSelector: { matchLabels: { name } } }] }], "web");

function outcomeOf(subject, objects, isEnforced) {
  const { assertions, untested } = judgeNetworkObject(snapshotWith(objects, isEnforced), {
    ...subjectOf(subject),
    target: subject,
  });
  if (untested) return "untested";
  return assertions[0].holds ? "pass" : "fail";
}

test.each([
  ["a sound Ingress", "Ingress/shop", [shop("/ Prefix web")], "pass"],
  ["a misspelt backend", "Ingress/shop", [shop("/ Prefix wbe")], "fail"],
  ["a backend from other manifests", "Ingress/shop", [shop("/ Prefix payments")], "untested"],
  ["a policy for the controller", "Ingress/shop", [shop("/ Prefix web"), allowing("ingress-nginx")], "pass"],
  ["a policy that forgets it", "Ingress/shop", [shop("/ Prefix web"), allowing("monitoring")], "fail"],
  ["a policy that may be for it", "Ingress/shop", [shop("/ Prefix web"), allowing("dmz")], "untested"],
  ["a misspelt Gateway", "HTTPRoute/web", [aGateway("egde"), aRoute("web", [to("web")])], "fail"],
  [
    "a policy that forgets DNS",
    "NetworkPolicy/rules",
    [policyOf("Egress", [{ to: [{ podSelector: {} }] }])],
    "fail",
  ],
  ["a sound policy", "NetworkPolicy/rules", [allowing("ingress-nginx")], "pass"],
  ["a policy that is not enforced", "NetworkPolicy/rules", [allowing("ingress-nginx")], "untested", false],
])("%s", (_, subject, objects, want, isEnforced = true) => {
  expect(outcomeOf(subject, objects, isEnforced)).toBe(want);
});

test.each([
  [
    [shop("a.test/ Prefix db", "b.test/ui Prefix web")],
    "/",
    { target: "ingress/shop:80/ui", host: "b.test" },
  ],
  [[shop("a.test/ Prefix web")], "/cart", { target: "ingress/shop:80/cart", host: "a.test" }],
  [[shop("a.test/ Prefix web", "a.test/cart Prefix db")], "/cart", undefined],
  [[aGateway("edge"), aRoute("r", [to("web")])], "/", { target: "httproute/r:80/", host: "localhost" }],
  [[aGateway("edge"), aRoute("r", [to("web", "db")])], "/", undefined],
  [
    [anIngress("shop", ["/ Prefix web"], { annotations: nginx({ "backend-protocol": "GRPC" }) })],
    "/",
    undefined,
  ],
])("a workload's load goes through a rule that is for it alone, case %#", (objects, path, want) => {
  const { network } = new SnapshotView(snapshotWith(objects));
  expect(entryFor(network, "default", { service: "web", port: 80, path })).toEqual(
    want && { ...want, ignored: [] },
  );
});

test("a Gateway is added for routes that name one from elsewhere, with the listeners that they ask for", () => {
  const parentRefs = [{ sectionName: "https" }, { port: 80 }].map((each) => ({
    name: "shared",
    namespace: "infra",
    ...each,
  }));
  const [added, ...others] = missingGatewaysOf([
    aGateway("egde"),
    aRoute("a", []),
    aRoute("b", [], { parentRefs }),
  ]);
  expect([added.metadata, others]).toEqual([{ namespace: "infra", name: "shared" }, []]);
  expect(added.spec.listeners.map(({ name, port }) => `${name} ${port}`)).toEqual(["http-80 80", "https 81"]);
});
