import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { remarksOn } from "./drill.ts";
import { drillFolder } from "./drill-folder.fixtures.ts";
import { drillFile, readDrills } from "./read-drill.ts";

const LIBRARY = join(import.meta.dirname, "../../../drills");
const { folder, write, read } = drillFolder();

const deployment = (name, container = "") =>
  `apiVersion: apps/v1\nkind: Deployment\nmetadata: { name: ${name} }\nspec:\n  template:\n    spec:\n      containers:\n        - name: app\n${container}`;
write("web.yaml", `${deployment("web")}\n---\n{ apiVersion: v1, kind: Service, metadata: { name: web } }`);
const withSteps = (steps) => `manifests: web.yaml\nexpect: [{ restarts: 0 }]\nsteps:\n${steps}\n`;

test("the published schema is the one that is read (`make drill-schema` renews it)", async () => {
  const schema = z.toJSONSchema(drillFile, { io: "input", unrepresentable: "any", reused: "ref" });
  await expect(`${JSON.stringify(schema)}\n`).toMatchFileSnapshot(join(LIBRARY, "drill.schema.json"));
});

test.each(readdirSync(LIBRARY).filter((name) => name.endsWith(".drill.yaml")))(
  "%s reads, and marks its fix",
  (name) => {
    const [[whole], [unfixed]] = [{}, { withoutFix: true }].map((options) =>
      readDrills(join(LIBRARY, name), options),
    );
    expect([whole, unfixed].map(({ steps }) => steps.some(({ fix }) => fix))).toEqual([true, false]);
  },
);

test("short forms, anchors and defaults are filled in", () => {
  const [drill] = read(`
manifests: web.yaml
anchors: [&strike [{ kill: node/node-2 }, { wait: 1m30s }]]
steps:
  - load: { target: svc/web, rate: 5 }
  - *strike
  - wait: { ready: deploy/web, fastForward: true }
  - wait: { ready: deploy/web, speed: 60 }
expect:
  - errorRate: 0.5%
  - leastAvailable: 2
  - events: Killing
`);
  expect(drill.steps).toMatchObject([
    { type: "load", background: true, endless: true, plan: { service: "web", namespace: "default" } },
    { type: "kill", target: "node/node-2" },
    { type: "wait", forMs: 90_000 },
    { type: "waitUntil", speed: 30, timeoutMs: 1_800_000, source: expect.stringMatching(/a.drill.yaml:7$/) },
    { type: "waitUntil", speed: 60 },
  ]);
  expect(drill.expected.map(({ expectation }) => expectation)).toEqual([
    { type: "errorRate", atMost: 0.005 },
    { type: "leastAvailable", atLeast: 2, of: "deployment/web" },
    { type: "events", reason: "Killing", atLeast: 1 },
  ]);
});

test("manifests come from folders and Lists, in Kubernetes' YAML, however they were saved", () => {
  mkdirSync(join(folder, "app"));
  write(
    "app/b.json",
    JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: [{ apiVersion: "v1", kind: "Secret", metadata: { name: "s", uid: "1" } }],
    }),
  );
  const text = `\ufeff---\n# nothing\n---\n${deployment("api", "          args: [2026-01-31, 12:30]\n          stdin: yes\n      volumes: [{ name: v, secret: { defaultMode: 0400 } }]")}`;
  write("app/a.yaml", Buffer.from(text.replaceAll("\n", "\r\n"), "utf16le"));
  const [{ manifests }] = read("namespace: shop\nmanifests: [app]\nexpect: [{ restarts: 0 }]");
  expect(manifests.map(({ id }) => id)).toEqual(["shop/deployment/api", "shop/secret/s"]);
  expect(manifests[0].object.spec.template.spec).toMatchObject({
    containers: [{ args: ["2026-01-31", "12:30"], stdin: true }],
    volumes: [{ secret: { defaultMode: 256 } }],
  });
  expect(manifests[1].object.metadata.uid).toBeUndefined();
});

test("a matrix gives a run for each combination, with its variables in the manifests too", () => {
  write(
    "sized.yaml",
    `${deployment("web", "          args: ['${HOME} ${size} $${size}']")}\n  replicas: \${count}`,
  );
  const text =
    "variables: { size: 1Mi }\nmatrix: { count: [1, 2], rate: [5, 6] }\nmanifests: sized.yaml\nexpect: [{ restarts: '${rate}' }]";
  expect(read(text).map(({ matrix }) => Object.values(matrix).join())).toEqual(["1,5", "1,6", "2,5", "2,6"]);
  const [{ manifests, expected }, ...others] = read(text, { set: { count: 7, size: "2Mi" } });
  expect(others).toHaveLength(1);
  expect(manifests[0].object.spec).toMatchObject({
    replicas: 7,
    template: { spec: { containers: [{ args: ["${HOME} 2Mi ${size}"] }] } },
  });
  expect(expected[0].expectation.atMost).toBe(5);
  expect(() => read(text, { set: { cont: 1 } })).toThrow("has no variable cont; did you mean count?");
});

test("a drill has the remarks on its series", () => {
  write("gaps.csv", "0,5\n1,NaN\n2,5");
  const [{ steps }] = read(withSteps("  - load: { target: svc/web, series: gaps.csv }"));
  expect(remarksOn(steps)).toEqual([expect.stringContaining("gaps.csv:2: no rate in 1 row")]);
});

write("typo.yaml", deployment("web", "          readinessProbe: { httpget: { port: 80 } }"));

test.each([
  ["manifest: web.yaml", "a.drill.yaml:1: manifest is not a known key; did you mean manifests?"],
  ["manifests: web.yaml", "this drill expects nothing"],
  ["manifests: [none.yaml]", /a.drill.yaml:1: cannot read .*none.yaml: there is no such file/],
  ["manifests: typo.yaml", /^\S+typo.yaml:9: .*httpget is not a known key; did you mean httpGet\?/],
  ["manifests: { apiVersion: apps/v1beta1, kind: Deployment }", "not served in apps/v1beta1; use apps/v1"],
  ["manifests: /dev/null", "holds no Kubernetes object"],
  [
    withSteps("  - patch: { target: deploy/web, with: { spec: { replicas: '3' } } }"),
    "spec.replicas must be a whole number, not text",
  ],
  [withSteps("  - queue: { name: orders }"), "queue needs items, a rate or a series"],
  [withSteps("  - queue: { name: orders, duration: 5s }"), "queue needs a rate and a duration"],
  ["cluster: { speed: 30 }", "a drill runs at speed 1"],
  ["cluster:\n  node: 2", "a.drill.yaml:2: node is not a known key; did you mean nodes?"],
  ["name:\u00a0a\nsteps: []", /a.drill.yaml:1: .*no-break space/],
  ["```yaml\nname: a\n```", /a.drill.yaml:1: .*a fence from Markdown/],
  ["// mine\nname: a", /a.drill.yaml:1: .*a comment starts with #/],
  ["cluster: { nodes: '2' }", "nodes must be a number, with no quotes"],
  ["cluster: { routingDelay: }", "not empty"],
  [
    "manifests: { apiVersion: v1, kind: Service, metadata: { name: '' } }",
    "this Service needs metadata.name",
  ],
  ["steps: &all [*all]", "an alias is inside its own anchor"],
  [deployment("web"), "is a manifest, not a drill file"],
  [withSteps("  - kil: node/node-1"), "a.drill.yaml:4: kil is not a known key; did you mean kill?"],
  [
    withSteps("  - kill: node/node-4"),
    "a.drill.yaml:4: there is no target node/node-4; did you mean node/node-1?",
  ],
  [withSteps("  - kill: nats\n    wait: 1s"), "has kill and wait"],
  [
    withSteps("  - kill:\n      target: nats\n      four: 1s"),
    "a.drill.yaml:6: kill.four is not a known key; did you mean for?",
  ],
  [
    withSteps("  - partition: scheduler"),
    "a.drill.yaml:4: only a node, a zone, pods or dns can be partitioned",
  ],
  [withSteps("  - delay: { target: etcd-store, by: 1s }"), "a.drill.yaml:4: etcd-store makes no API calls"],
  [withSteps("  - delay: { target: deploy/wbe, by: 1s }"), "did you mean deploy/web?"],
  [withSteps("  - partition: { target: dns, from: zone/zone-x }"), "there is no target zone/zone-x"],
  [withSteps("  - kill: node-autoscaler"), "there is no target node-autoscaler"],
  [withSteps("  - wait: 30"), "wait must be a duration with a unit"],
  [withSteps("  - wait: { redy: deploy/web }"), "did you mean ready?"],
  [withSteps("  - wait: ${long}"), "a.drill.yaml:4: there is no variable long"],
  [withSteps("  - restart: deplyo/web"), "there is no kind deplyo; did you mean deploy?"],
  [withSteps("  - patch: { target: deploy/web, with: { spec: { replica: 1 } } }"), "did you mean replicas?"],
  [withSteps("  - load: { target: 'http://example.com', rate: 1 }"), "load goes only into the cluster"],
  [withSteps("  - load: { target: svc/web, rate: 60000000 }"), "must be a number from 0 to 10000000"],
  [withSteps("  - load: { target: svc/web, rate: 1, duration: 5s, shape: ramp }"), "shape ramp needs a peak"],
  [withSteps("  - expect: [{ errorRate: 0% }]"), "errorRate needs a load step before it"],
  [withSteps("  - expect: [{ errorRate: 0.5 }]"), "must be a percentage with its sign"],
  [withSteps("  - expect: [{ replicas: { of: deploy/web } }]"), "needs atLeast, atMost or equals"],
  [withSteps("  - expect: [{ field: { of: deploy/web, path: 'a[', equals: 1 } }]"), "is not a path"],
])("refuses %j", (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test("hollow-nodes can be partitioned", () => {
  const [drill] = read(`cluster: { hollowNodes: 2 }\n${withSteps("  - partition: hollow-nodes")}`);
  expect(drill.steps).toMatchObject([{ type: "partition", target: "hollow-nodes" }]);
});

test.each(["ingress", "node-autoscaler", "container-runtime/node-1"])("a fault can target %s", (target) => {
  const cluster = "cluster: { nodes: 1, pools: [{ name: general, min: 1, max: 2 }] }";
  const [{ steps }] = read(`${cluster}\n${withSteps(`  - kill: ${target}`)}`);
  expect(JSON.stringify(steps)).toContain(`"target":"${target}"`);
});

test("a step's command gets an escaped variable as the shell's own", () => {
  const [{ steps }] = read(withSteps("  - run: echo $${HOME}"));
  expect(JSON.stringify(steps)).toContain("echo ${HOME}");
});
