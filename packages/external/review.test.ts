import { expect, test } from "vitest";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { ApiError } from "#kube/api-error";
import { addressesFor, parseAddress } from "./control/addresses.ts";
import { isProbedOn, outcomeOf } from "./control/backends.ts";
import { optionsOf } from "./options.ts";
import { reviewDrill } from "./review.ts";

const { write, read } = drillFolder();
const kubeconfig = write(
  "kubeconfig",
  "{contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]}",
);
const options = (flags) => optionsOf({ kubeconfig, context: "c", ...flags });
const NODE_FAULT = ["kill=off $NODE", "start=on $NODE"];

const pod = (spec = "", container = "") =>
  `{ apiVersion: v1, kind: Pod, metadata: { name: p }, spec: { ${spec} containers: [{ name: a, image: nginx, ${container} }] } }`;
const service = (spec) =>
  `{ apiVersion: v1, kind: Service, metadata: { name: lb }, spec: { ports: [{ port: 80 }], ${spec} } }`;
const drill = (...steps) => `manifests:
  - ${pod()}
  - { apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ port: 80 }] } }
steps:
${steps.map((step) => `  - ${step}`).join("\n")}
expect: [restarts: 0]`;
const review = (step, flags?) => reviewDrill(read(drill(step), { hasOtherNodes: true })[0], options(flags));

test.each([
  ["drain: node/a", "--allow drain", { allow: ["drain"] }],
  ["cordon: node/a", "--allow drain", { allow: ["priority,drain"] }],
  ["run: k6 run test.js", "--allow commands", { allow: ["commands"] }],
  ["kill: zone/a", "--node-fault kill=COMMAND", { nodeFault: NODE_FAULT }],
  [
    "load: { target: svc/web, rate: 1 }",
    "--address svc/web=HOST:PORT, or --cluster-ips",
    { clusterIps: true },
  ],
  ["load: { target: svc/web, rate: 1 }", "no address is named", { address: ["svc/web=127.0.0.1:1"] }],
  [
    "apply: { apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: { name: a }, value: 1 }",
    "--allow cluster-objects",
    { allow: ["cluster-objects"] },
  ],
  [`apply: ${service("type: LoadBalancer")}`, "--allow exposure", { allow: ["exposure"] }],
  [`apply: ${service("externalIPs: [192.0.2.1]")}`, "--allow exposure", { allow: ["exposure"] }],
  [`apply: ${pod("hostPID: true,")}`, "--allow host-access", { allow: ["host-access"] }],
  [
    `apply: ${pod("", "securityContext: { privileged: true }")}`,
    "--allow host-access",
    { allow: ["host-access"] },
  ],
  [`apply: ${pod("priorityClassName: high,")}`, "--allow priority", { allow: ["priority"] }],
  [`apply: ${pod().replace("nginx", "example.com/web")}`, "--stand-in", { standIn: true }],
])("`%s` needs %s", (step, advice, flags) => {
  expect(() => review(step)).toThrow(advice);
  expect(review(step, flags).at(-1)).toMatch(/^undo/);
});

test.each([
  ["kill: controllers", "only faults are"],
  ["partition: { target: node/a, from: node/b }", "only faults are"],
  ["patch: { target: node/node-1, with: { spec: { taints: [] } } }", "nothing of a node but its cordon"],
  ["delete: namespace/kube-public", "is not the run's own"],
  [
    "apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: coredns, namespace: kube-system } }",
    "is the cluster's own",
  ],
  ["expect: { events: { of: node/node-1, reason: Rebooted, atMost: 0 } }", "not in the run's namespaces"],
  ["expect: { coreHoursUsed: 1 }", "cannot read what containers use"],
  [
    "apply: { apiVersion: v1, kind: PersistentVolumeClaim, metadata: { name: a }, spec: { volumeName: theirs } }",
    "not among the manifests",
  ],
  ["fastForward: 3h", "3h of real waiting"],
])("`%s` is refused whatever is allowed", (step, reason) => {
  const flags = { allow: ["cluster-objects,drain,exposure,host-access,priority"], nodeFault: NODE_FAULT };
  expect(() => review(step, flags)).toThrow(reason);
});

test("a dry run lists the namespaces, the objects and the user's commands", () => {
  expect(review("kill: node/a", { nodeFault: NODE_FAULT }).slice(2, -1)).toEqual([
    "create namespace kubedrill-xxxxxxxx-default, in place of default",
    "apply Pod default/p",
    "apply Service default/web",
    "kill node/a, by running: off $NODE",
  ]);
});

test.each([
  [{ context: undefined }, "needs both"],
  [{ kubeconfig: undefined }, "needs both"],
  [{ allow: ["all"] }, "--allow takes"],
  [{ nodeFault: ["kill=off $NODE"] }, "needs --node-fault start too"],
  [{ nodeFault: ["kill=docker kill "] }, "single quotes"],
  [{ nodeFault: ["delay=x $NODE"] }, "VERB=COMMAND"],
  [{ standIn: "app.yaml" }, "takes an image's name"],
  ...["web=a:1", "svc/web", "svc=a:1", "svc/web=a:70000", "svc/web=a/b", "svc/web/path=a:1"].map((text) => [
    { address: [text] },
    "--address takes",
  ]),
])("the flags %j are refused", (flags, message) => {
  expect(() => options(flags)).toThrow(message);
});

test("the most exact address is taken, and none of another target", () => {
  const addresses = [
    "ingress=any:1",
    "ing/web=https://[::1]",
    "shop/ingress/web=exact:3",
    "service/db:5432=db:4",
  ].map(parseAddress);
  const hostsFor = (aim) => addressesFor(addresses, aim).map(({ host }) => host);
  expect(hostsFor({ namespace: "shop", entry: "ingress/web" })).toEqual(["exact", "::1", "any"]);
  expect(hostsFor({ namespace: "default", entry: "ingress/other" })).toEqual(["any"]);
  expect(hostsFor({ namespace: "default", service: "web" })).toEqual([]);
});

test.each([
  [503, "error trying to reach service: dial tcp 10.244.1.3:80: connect: connection refused", "refused"],
  [503, 'error trying to reach service: malformed HTTP response "-ERR"', "connected"],
  [503, "error trying to reach service: dial tcp 10.244.1.3:80: i/o timeout", "unknown"],
  [404, "the API server answered 404: no such page", "connected"],
  [500, "the API server answered 500: internal error", "connected"],
  [403, 'pods "web" is forbidden', "unknown"],
  [502, "the API server answered 502: Bad Gateway", "unknown"],
])("the proxy's answer %i %s means %s", (code, message, outcome) => {
  expect(outcomeOf(new ApiError(code, "", message))).toBe(outcome);
});

test.each([
  [{ httpGet: { port: "http" } }, true],
  [{ tcpSocket: { port: 8080 } }, true],
  [{ httpGet: { port: 9090 } }, false],
  [{ httpGet: { port: 8080, host: "127.0.0.1" } }, false],
  [{ exec: { command: ["true"] } }, false],
])("the readiness probe %j shows that port 8080 listens: %s", (readinessProbe, isShown) => {
  const ports = [{ name: "http", containerPort: 8080 }];
  expect(isProbedOn({ containers: [{ name: "a", ports, readinessProbe }] }, 8080)).toBe(isShown);
});
