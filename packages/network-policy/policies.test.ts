// What policies make of the parties that are no pods here. Pods are checked against a model, on real packets.
import { expect, test } from "vitest";
import { anIngress, byKind } from "#ingress/ingress.fixtures";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { networkPolicies } from "#kube/resources";
import { ingressIdentityOf } from "./ingress-identity.ts";
import { policyTableOf, replacementScripts } from "./nft-table.ts";
import { nodeRulesOf } from "./node-rules.ts";
import { API_SERVER, DNS_SERVER, HOST, INTENDED_CLIENT, OUTSIDE_CLIENT, partyOfPod } from "./parties.ts";
import { blocksOf } from "./policies.ts";
import { ipToNumber } from "./ranges.ts";

const web = partyOfPod(aPod("web"), "10.244.1.2");
const policyOf = (spec, namespace = "default") =>
  storedObject(networkPolicies, "p", {
    metadata: { namespace },
    spec: { podSelector: {}, policyTypes: ["Ingress", "Egress"], ...spec },
  });
const setOf = (policy) => ({ policies: [policy], namespaceLabels: () => ({}) });
const inNamespace = (matchLabels, pods) => ({
  namespaceSelector: { matchLabels },
  podSelector: pods && { matchLabels: pods },
});
const named = (name, pods) => inNamespace({ "kubernetes.io/metadata.name": name }, pods);
const block = (cidr, ...except) => ({ ipBlock: { cidr, except } });
const INTERNET = block("0.0.0.0/0", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16");

const reaches = (server, rule, number, protocol = "TCP") =>
  blocksOf({ client: web, server, port: { protocol, number } }, setOf(policyOf({ egress: [rule] })))
    .length === 0;
const isLetIn = (client, ...from) =>
  blocksOf(
    { client, server: web, port: { protocol: "TCP", number: 80 } },
    setOf(policyOf({ ingress: [{ from }] })),
  ).length === 0;

test.each([
  [{ to: [named("kube-system", { "k8s-app": "kube-dns" })] }, true],
  [{ to: [block("0.0.0.0/0")] }, true],
  [{ to: [block("169.254.20.10/32")] }, true],
  [{ to: [INTERNET] }, false],
  [{ to: [block("10.96.0.10/32")] }, false],
  [{ to: [inNamespace({ name: "kube-system" })] }, false],
  [{ to: [{ podSelector: { matchLabels: { "k8s-app": "kube-dns" } } }] }, false],
  [{ ports: [{ port: 53, protocol: "TCP" }] }, false],
])("with the egress rule %j, DNS working is %s", (rule, want) => {
  expect(reaches(DNS_SERVER, rule, 53, "UDP")).toBe(want);
});

test.each([
  [{ ports: [{ port: 443 }] }, true],
  [{ ports: [{ port: 6443 }], to: [block("172.16.0.0/28")] }, true],
  [{ to: [block("10.0.0.0/8")] }, true],
  [{ to: [INTERNET] }, false],
  [{ to: [block("203.0.113.0/24")] }, false],
  [{ to: [block("10.96.0.1/32")] }, false],
  [{ to: [{ namespaceSelector: {} }] }, false],
])("with the egress rule %j, reaching the API server is %s", (rule, want) => {
  expect(reaches(API_SERVER, rule, 6443)).toBe(want);
});

test("a webhook's caller and an outside client need an ipBlock or an open rule, and load any rule", () => {
  const parties = [API_SERVER, OUTSIDE_CLIENT, INTENDED_CLIENT];
  expect(parties.map((party) => isLetIn(party))).toEqual([true, true, true]);
  expect(parties.map((party) => isLetIn(party, { namespaceSelector: {} }))).toEqual([false, false, true]);
  expect(parties.map((party) => isLetIn(party, INTERNET))).toEqual([false, true, true]);
  expect(parties.map((party) => isLetIn(party, block("10.244.0.0/16")))).toEqual([false, false, true]);
  expect(reaches(HOST, { to: [block("203.0.113.7/32")] }, 5432)).toBe(true);
});

const installed = aPod("controller", {
  metadata: { namespace: "edge", labels: { role: "front" } },
  spec: { containers: [{ image: "registry.k8s.io/ingress-nginx/controller:v1" }] },
});

test.each([
  ["nginx", named("ingress-nginx", { "app.kubernetes.io/name": "ingress-nginx" }), true],
  ["nginx", inNamespace({ name: "ingress-nginx" }), true],
  ["nginx", { namespaceSelector: {} }, true],
  ["nginx", { podSelector: { matchLabels: { "app.kubernetes.io/name": "ingress-nginx" } } }, false],
  ["nginx", named("kube-system"), false],
  ["nginx", INTERNET, false],
  ["traefik", named("kube-system"), true],
  ["alb", block("10.0.0.0/16"), true],
  ["alb", { namespaceSelector: {} }, false],
  ["public", named("projectcontour"), true],
  ["nginx", named("ingress-nginx"), false, [installed]],
  ["nginx", named("edge", { role: "front" }), true, [installed]],
  ["nginx", inNamespace({ zone: "dmz" }), true, [], { namespace: "edge", namespaceLabels: { zone: "dmz" } }],
])(
  "for class %s, the peer %j being the Ingress controller is %s",
  (ingressClassName, peer, want, pods = [], runsAs = undefined) => {
    const objects = byKind([anIngress("web", [], { ingressClassName }), ...pods]);
    expect(isLetIn(ingressIdentityOf(objects, { runsAs }).party, peer)).toBe(want);
  },
);

const rulesUnder = (policy) =>
  nodeRulesOf({
    ...setOf(policy),
    pods: [{ party: web, address: ipToNumber("10.244.1.2"), isLocal: true }],
    ingress: ingressIdentityOf(byKind([]), {}).party,
  });

test("a node whose pods no policy selects has no table, unless kube-system's keeps them from DNS", () => {
  expect(policyTableOf(rulesUnder(policyOf({}, "other")))).toBeUndefined();
  expect(rulesUnder(policyOf({}, "kube-system")).withoutDns).toHaveLength(1);
});

test("a large table takes effect, and the old one goes, in the last transaction only", () => {
  const ingress = Array.from({ length: 200 }, (_, n) => ({ ports: [{ port: n + 1 }] }));
  const scripts = replacementScripts(policyTableOf(rulesUnder(policyOf({ ingress }))), "new", ["old"]);
  expect(scripts.length).toBeGreaterThan(2);
  expect(scripts.filter((script) => /hook|old/.test(script))).toEqual([scripts.at(-1)]);
  expect(scripts.at(-1)).toMatch(/hook forward[^]*delete table ip old/);
});

test("a policy that was stored unchecked puts no text into a script", () => {
  const ports = [
    { port: 1, protocol: "x; flush ruleset" },
    { port: 70_000 },
    { port: 9, endPort: 2 },
    { port: "x; y" },
  ];
  const table = policyTableOf(
    rulesUnder(policyOf({ ingress: [{ ports }, { from: [block("x; flush ruleset/8")] }] })),
  );
  expect(table.transactions.join()).not.toMatch(/flush|x;|70000|undefined|NaN|9-2/);
});
