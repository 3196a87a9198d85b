import { expect, test } from "vitest";
import { UserError } from "#base/errors";
import { Redactor } from "#record/redaction/redactor";
import { drillFolder } from "../file/drill-folder.fixtures.ts";
import { StepReader } from "../file/step-reader.ts";
import { NameResolver } from "./names.ts";

const { folder, write, read } = drillFolder();

write(
  "shop.yaml",
  `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec: { template: { spec: { containers: [{ name: app }], initContainers: [{ name: proxy }] } } }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec: { replicas: 2, volumeClaimTemplates: [{ metadata: { name: data } }] }
---
{ apiVersion: v1, kind: Service, metadata: { name: web }, spec: { ports: [{ name: http, port: 80 }] } }
---
{ apiVersion: batch/v1, kind: CronJob, metadata: { name: report, namespace: office } }
---
{ apiVersion: v1, kind: Pod, metadata: { name: tool }, spec: { volumes: [{ name: tmp, ephemeral: {} }] } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: queues.example.com }
spec:
  group: example.com
  names: { kind: Queue, plural: queues }
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: { type: integer }
                limits: { type: object, additionalProperties: { type: string } }
                extra: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              properties:
                conditions: { type: array, items: { type: object, properties: { type: { type: string } } } }
---
{ apiVersion: example.com/v1, kind: Queue, metadata: { name: mail } }
---
{ apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: { name: web } }
`,
);

const OPERATOR = "{ images: [{ match: example.com/operator, command: [node, main.js] }] }";
const configMap = (name) => `{ apiVersion: v1, kind: ConfigMap, metadata: { name: ${name} } }`;

/** The first step is on line 5. */
const drillOf = (steps, cluster = "{}") =>
  `cluster: ${cluster}\nmanifests: shop.yaml\nexpect: [{ restarts: 0 }]\nsteps:\n${steps.map((step) => `  - ${step}\n`).join("")}`;

function errorsIn(text, options?) {
  try {
    read(text, options);
    return [];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return error.message.replaceAll(`${folder}/a.drill.yaml:`, "").split("\n");
  }
}

test.each([
  ...[
    "node/node-3",
    "ns/office",
    "office/sa/default",
    "cm/kube-root-ca.crt",
    "svc/kubernetes",
    "sc/standard",
  ],
  ...[
    "priorityclass/system-node-critical",
    "kube-node-lease/lease/node-1",
    "kube-system/lease/kube-scheduler",
  ],
  ...["ep/web", "pod/db-1", "pvc/data-db-1", "queue/mail"],
])("%s is known", (text) => {
  const [{ names }] = read(drillOf([`wait: { gone: ${text} }`]));
  expect(names.isKnown(names.resolve(text).id)).toBe(true);
  expect(names.knownIds()).toContain(names.resolve(text).id);
});

test.each([
  ...["pod/web-5d8f-x2x4z", "rs/web-5d8f", "endpointslice/web-x2x4z", "office/job/report-29000000"],
  ...["pod/db-2", "pvc/data-db-2", "pvc/tool-tmp", "pv/pvc-1234"],
])("%s could be generated, so it is left to run time", (text) => {
  const [{ names }] = read(drillOf([`wait: { gone: ${text} }`]));
  expect(names.isKnown(names.resolve(text).id)).toBe(false);
});

test.each([
  ["wait: { gone: deploy/wbe }", "there is no deploy/wbe; did you mean deploy/web?"],
  ["wait: { ready: deploy/db }", "there is no deploy/db; did you mean statefulset/db?"],
  ["wait: { gone: pod/wbe-5d8f }", "there is no pod/wbe-5d8f; there is pod/db-0, pod/db-1, pod/tool"],
  ["wait: { gone: cj/report }", "there is no cj/report; did you mean office/cronjob/report?"],
  ["wait: { gone: secret/key }", "there is no secret/key in the manifests, or in an apply step before this"],
  ["wait: { ready: node/node-9 }", "there is no node/node-9; there is node/node-1, node/node-2, node/node-3"],
  ["expect: { restarts: { of: pod/tol, atMost: 0 } }", "there is no pod/tol; did you mean pod/tool?"],
  ["expect: { leastAvailable: { of: sts/bd, atLeast: 0 } }", "there is no sts/bd; there is sts/db"],
  ...[
    "restart: deploy/wbe",
    "undo: deploy/wbe",
    "delete: deploy/wbe",
    "kill: node-of/deploy/wbe",
    "scale: { target: deploy/wbe, replicas: 1 }",
    "patch: { target: deploy/wbe, with: {} }",
    "inject: { target: deploy/wbe, fault: hang }",
  ].map((step) => [step, "there is no deploy/wbe; did you mean deploy/web?"]),
  ["load: { target: svc/wbe, rate: 1 }", "there is no svc/wbe; did you mean svc/web?"],
  [
    "load: { target: svc/web, namespace: office, rate: 1 }",
    "there is no office/svc/web; did you mean default/service/web?",
  ],
  ["load: { target: 'svc/web:8080', rate: 1 }", "service/web has no port 8080; it has 80, http"],
  ["load: { target: 'svc/web:htpp', rate: 1 }", "service/web has no port htpp; did you mean http?"],
  [
    "inject: { target: deploy/web, fault: hang, container: prxy }",
    "deployment/web has no container prxy; did you mean proxy?",
  ],
  ["wait: { events: backoff }", "no event has the reason backoff; did you mean BackOff?"],
  [
    "wait: { events: SucessfullRescale }",
    "no event has the reason SucessfullRescale; did you mean SuccessfulRescale?",
  ],
])("refuses %s", (step, message) => {
  expect(errorsIn(drillOf([step]))).toEqual([`5: ${message}`]);
});

test.each([
  [`apply: ${configMap("flags")}`, "delete: cm/flags"],
  ["addNode: 1", "wait: { ready: node/node-4 }"],
  [
    "patch: { target: svc/web, with: { spec: { ports: [{ port: 81 }] } } }",
    "load: { target: 'svc/web:81', rate: 1 }",
  ],
  ...[
    "{ spec: { template: { spec: { containers: [{ name: log }] } } } }",
    "[{ op: add, path: /spec/template/spec/containers/-, value: { name: log } }]",
  ].map((patch) => [
    `patch: { target: deploy/web, with: ${patch} }`,
    "inject: { target: deploy/web, fault: hang, container: log }",
  ]),
])("%s makes room for %s, but only after it", (first, second) => {
  expect(errorsIn(drillOf([first, second]))).toEqual([]);
  expect(errorsIn(drillOf([second, first]))).toHaveLength(1);
});

test("a JSON patch of an image adds no container", () => {
  const patch = "[{ op: replace, path: /spec/template/spec/containers/0/image, value: b }]";
  const steps = [
    `patch: { target: deploy/web, with: ${patch} }`,
    "inject: { target: deploy/web, fault: hang, container: log }",
  ];
  expect(errorsIn(drillOf(steps))).toEqual(["6: deployment/web has no container log; it has proxy, app"]);
});

test("what a left-out step would have applied is known", () => {
  const text = drillOf([`{ apply: ${configMap("flags")}, fix: true }`, "wait: { gone: cm/flags }"]);
  const [{ names, withoutFix }] = read(text, { withoutFix: true });
  expect([names.isKnown("default/configmap/flags"), withoutFix]).toEqual([true, true]);
});

test("beside the user's own program, only a near miss is refused", () => {
  const steps = [
    "wait: { ready: deploy/cache }",
    "wait: { ready: deploy/web2 }",
    "wait: { ready: deploy/wbe }",
  ];
  expect(errorsIn(drillOf(steps, OPERATOR))).toEqual(["7: there is no deploy/wbe; did you mean deploy/web?"]);
});

test("where anybody may make objects, reasons are still checked", () => {
  const names = new NameResolver("default");
  names.objects.otherWriters = "any";
  const reader = new StepReader({ names, redactor: new Redactor(), variables: {}, base: folder }, {});
  const take = (value) => reader.step({ value, locate: () => "step 1" });
  take({ apply: "shop.yaml" });
  expect(() => take({ expect: [{ events: { of: "deploy/wbe", reason: "Kiling" } }] })).toThrow(
    /^step 1: no event has the reason Kiling; did you mean Killing\?$/,
  );
});

const field = (of, path) => drillOf([`wait: { field: { of: ${of}, path: '${path}', exists: true } }`]);

test.each([
  ["deploy/web", "metadata.labels[a.b/c]"],
  ["deploy/web", "spec.template.spec.containers[name=app].resources.limits.cpu"],
  ["deploy/web", "spec.template.spec.containers.length"],
  ["pod/tool", "status.conditions[type=example.com/gate].status"],
  ["queue/mail", "spec.limits.anything"],
  ["queue/mail", "spec.extra.a[0].b[c=d]"],
  ["queue/mail", "status.conditions[type=Completed]"],
  ["vpa/web", "status.recommendation.containerRecommendations[0].target.cpu"],
])("%s can have %s", (of, path) => {
  expect(errorsIn(field(of, path))).toEqual([]);
});

test.each([
  [
    "deploy/web",
    "status.redyReplicas",
    "Deployment's status has no field redyReplicas; did you mean readyReplicas?",
  ],
  [
    "deploy/web",
    "status.conditions[typ=Available]",
    "an item of Deployment's status.conditions has no field typ",
  ],
  ["deploy/web", "status.conditions[type=available]", "the type available; did you mean Available?"],
  ["deploy/web", "status.conditions.status", "status.conditions is a list; choose an item before status"],
  ["deploy/web", "spec[0]", "spec is not a list, so it has no item 0"],
  ["deploy/web", "metadata.labels[app=web]", "metadata.labels is not a list"],
  ["deploy/web", "metadata.labels.a.b", "metadata.labels.a is a single value, so it has no b"],
  ["queue/mail", "spec.sise", "Queue's spec has no field sise; did you mean size?"],
  ["queue/mail", "spec.limits.a.b", "spec.limits.a is a single value"],
  ["queue/mail", "metadata.lables", "did you mean labels?"],
  ["queue/mail", "status.conditions[type=Redy]", "did you mean Ready?"],
])("%s cannot have %s", (of, path, message) => {
  expect(errorsIn(field(of, path))).toEqual([expect.stringContaining(message)]);
});

test("all mistakes are listed, once each, and none that only follows from another", () => {
  const text = `matrix: { n: [1, 2] }
manifests: shop.yaml
steps:
  - laod: { target: svc/web, rate: 5 }
  - restart: deploy/wbe
  - expect:
      - restart: 0
      - events: { of: sts/web, reason: Kiling }
      - events: CertificateIssued
  - apply: none.yaml
  - delete: cm/flags
expect:
  - errorRate: 0%
  - field: { of: deploy/web, path: sepc, exists: true }
`;
  expect(errorsIn(text).map((line) => Number.parseInt(line))).toEqual([4, 5, 7, 8, 8, 10, 14]);
});

test("a long list of mistakes is cut short, and says so", () => {
  const mistakes = errorsIn(drillOf(Array(13).fill("restart: deploy/wbe")));
  expect(mistakes.slice(9)).toEqual([expect.stringMatching(/^14: /), "and 3 more"]);
});
