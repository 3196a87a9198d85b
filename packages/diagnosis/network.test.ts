import { expect, test } from "vitest";
import { aGateway, anIngress, aRoute, to } from "#ingress/ingress.fixtures";
import { diagnose, diagnoseConnection } from "./diagnose.ts";
import { policyOf, serviceOf, snapshotWith, subjectOf } from "./network.fixtures.ts";

const served = (ingress) => ({
  ...ingress,
  status: { loadBalancer: { ingress: [{ ip: "127.0.0.1", ports: [] }] } },
});
const shop = (line) => served(anIngress("shop", [line], { ingressClassName: "nginx" }));

const findingsOf = (subject, objects, isEnforced) =>
  diagnose(snapshotWith(objects, isEnforced), subjectOf(subject))
    .findings.filter(({ cause }) => cause !== "lost-node")
    .map(({ severity, cause, summary }) => `${severity} ${cause}: ${summary}`);
const from = (name) => ({
  from: [{ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } }],
});
const DNS = { ports: [{ port: 53, protocol: "UDP" }] };

test.each([
  ["Ingress/shop", [shop("/ Prefix web")], []],
  [
    "Ingress/shop",
    [shop("/ Prefix wbe")],
    ["stuck route-unknown: Service wbe does not exist in namespace default"],
  ],
  [
    "Ingress/shop",
    [shop("/ Prefix web:81")],
    ["stuck bad-route: Service web has no TCP port 81; it has 80 (http)"],
  ],
  [
    "Ingress/shop",
    [shop("/ Prefix none"), serviceOf("none")],
    ["stuck selects-nothing: The Service selects no pod"],
  ],
  ["Ingress/shop", [shop("/ Prefix web"), policyOf("Ingress", [from("ingress-nginx")])], []],
  [
    "Ingress/shop",
    [shop("/ Prefix web"), policyOf("Ingress", [from("monitoring")])],
    ["stuck policy-blocked: NetworkPolicy rules blocks the Ingress controller on port 80 of Service web"],
  ],
  [
    "Ingress/shop",
    [shop("/ Prefix web"), policyOf("Ingress", [from("dmz")])],
    ["stuck policy-may-block: NetworkPolicy rules blocks the Ingress controller on port 80 of Service web"],
  ],
  [
    "HTTPRoute/web",
    [aRoute("web", [to("web")])],
    ["stuck route-unknown: Its Gateway default/edge does not exist"],
  ],
  [
    "Gateway/edge",
    [aGateway("edge")],
    ["stuck route-unknown: No HTTPRoute is attached to it, so it answers 404"],
  ],
  [
    "Pod/web",
    [policyOf("Egress", [{ to: [{ podSelector: {} }] }])],
    ["stuck policy-blocked: NetworkPolicy rules blocks DNS, so its pods can look up no name"],
  ],
  [
    "Pod/db",
    [policyOf("Egress", [])],
    ["warning policy-note: NetworkPolicy rules blocks DNS, so its pods can look up no name"],
  ],
  [
    "Pod/web",
    [policyOf("Egress", [DNS, { ports: [{ port: 80 }] }])],
    ["stuck policy-may-block: NetworkPolicy rules blocks connections from web on port 80 of Service db"],
  ],
  ["Pod/web", [policyOf("Egress", [DNS, { ports: [{ port: 8080 }] }])], []],
  [
    "Service/db",
    [policyOf("Ingress", [{ ports: [{ port: 80 }] }])],
    ["stuck policy-blocked: NetworkPolicy rules blocks every client on port 80 of Service db"],
  ],
  [
    "Service/web",
    [serviceOf("web", { type: "LoadBalancer" }), policyOf("Ingress", [{ from: [{ podSelector: {} }] }])],
    [
      "stuck policy-blocked: NetworkPolicy rules blocks clients outside the cluster on port 80 of Service web",
    ],
  ],
  [
    "NetworkPolicy/rules",
    [policyOf("Ingress", [], "dbb")],
    ["warning selects-nothing: The policy selects no pod"],
  ],
  [
    "NetworkPolicy/rules",
    [policyOf("Ingress", [{ from: [{ podSelector: { matchLabels: { app: "wbe" } } }] }], "db")],
    [
      "stuck policy-may-block: NetworkPolicy rules blocks connections from web on port 80 of Service db",
      "warning policy-note: It allows pods with app=wbe in its own namespace, and there is no such pod here",
    ],
  ],
])("%s, case %#", (subject, objects, want) => {
  expect(findingsOf(subject, objects)).toEqual(want);
});

test("a cluster that enforces no policy says so, and blames none", () => {
  const objects = [policyOf("Ingress", [])];
  expect(findingsOf("Service/db", objects, false)).toEqual([]);
  expect(findingsOf("NetworkPolicy/rules", objects, false)).toEqual([
    expect.stringMatching(/^warning policy-unenforced/),
  ]);
});

test("a connection is judged for the client that is named, with what the policy does allow", () => {
  const snapshot = snapshotWith([
    policyOf("Ingress", [{ from: [{ podSelector: { matchLabels: { app: "web" } } }] }]),
  ]);
  expect(diagnoseConnection(snapshot, subjectOf("Service/db"), subjectOf("Pod/web")).state).toBe("fine");
  expect(
    diagnoseConnection(snapshot, subjectOf("Service/web"), subjectOf("Pod/db")).findings[0].evidence,
  ).toEqual([
    "port 80 leads to port 8080 of web, and a policy sees only that",
    "NetworkPolicy default/rules allows as ingress only any port from pods with app=web in its own namespace",
  ]);
});

test("a webhook's Service must let the API server in, which no selector does", () => {
  const webhook = {
    webhooks: [{ clientConfig: { service: { namespace: "default", name: "db", port: 80 } } }],
  };
  const under = (rule) =>
    findingsOf("Service/db", [webhook, policyOf("Ingress", [rule])]).map((line) => line.split(":")[0]);
  const rules = [{ ports: [{ port: 8080 }] }, { from: [{ podSelector: {} }] }, from("kube-system")];
  expect(rules.map(under)).toEqual([[], ["stuck policy-blocked"], ["stuck policy-may-block"]]);
});
