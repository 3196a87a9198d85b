import { expect, test } from "vitest";
import { schemaTable } from "#kube/schema/table";
import { RULES_BY_RESOURCE, rulesFor } from "./index.ts";
import { humanDuration } from "./printing.ts";
import { accepted, rowOf, rulesOf, write } from "./rules.fixtures.ts";

const idOf = ({ plural, group }) => (group ? `${plural}.${group}` : plural);
const template = {
  metadata: { labels: { app: "web" } },
  spec: { containers: [{ name: "app", image: "app:1" }] },
};
const deployment = { kind: "Deployment", spec: { selector: { matchLabels: { app: "web" } }, template } };

test("a Deployment's defaults, row and scale", () => {
  const stored = accepted(deployment);
  expect(stored.spec).toMatchObject({
    replicas: 1,
    progressDeadlineSeconds: 600,
    strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } },
  });
  expect(Object.values(rowOf(stored))).toEqual(["web", "0/1", 0, 0, "60m", "app", "app:1", "app=web"]);
  expect(rulesOf("Deployment").scale(stored)).toEqual({
    specReplicas: 1,
    statusReplicas: 0,
    selector: "app=web",
  });
});

test("a Deployment's generation follows its spec and annotations, not its labels", () => {
  const changes = (change) =>
    rulesOf("Deployment").changesGeneration(accepted({ ...deployment, ...change }), accepted(deployment));
  expect(changes({ spec: { ...deployment.spec, replicas: 2 } })).toBe(true);
  expect(changes({ metadata: { annotations: { note: "x" } } })).toBe(true);
  expect(changes({ metadata: { labels: { note: "x" } } })).toBe(false);
});

test("a Job selects its pods by its uid", () => {
  const { spec } = accepted({
    kind: "Job",
    spec: { template: { spec: { ...template.spec, restartPolicy: "Never" } } },
  });
  expect(spec.selector).toEqual({ matchLabels: { "batch.kubernetes.io/controller-uid": "uid-1" } });
  expect(spec.template.metadata.labels).toMatchObject({ ...spec.selector.matchLabels, "job-name": "web" });
});

test("a new node is tainted not-ready, and may then shed the taint", () => {
  const old = accepted({ kind: "Node" });
  expect(old.spec.taints).toEqual([{ key: "node.kubernetes.io/not-ready", effect: "NoSchedule" }]);
  expect(accepted({ kind: "Node" }, { old }).spec.taints).toBeUndefined();
});

test("only `finalize` removes a namespace's finalizer", () => {
  const old = accepted({ kind: "Namespace" });
  expect(accepted({ kind: "Namespace" }, { old }).spec.finalizers).toEqual(["kubernetes"]);
  expect(accepted({ kind: "Namespace" }, { old, subresource: "finalize" }).spec.finalizers).toBeUndefined();
});

test("a Secret's stringData overrides its data and is not kept", () => {
  const secret = accepted({ kind: "Secret", data: { a: "eA==", b: "eA==" }, stringData: { b: "é" } });
  expect([secret.data, secret.stringData]).toEqual([{ a: "eA==", b: "w6k=" }, undefined]);
});

test("a claim gets the default class, unless it asks for none", () => {
  const annotations = { "storageclass.kubernetes.io/is-default-class": "true" };
  const stored = [
    accepted({ kind: "StorageClass", metadata: { name: "local", annotations }, provisioner: "p" }),
  ];
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const classFor = (storageClassName) =>
    accepted({ kind: "PersistentVolumeClaim", spec: { ...spec, storageClassName } }, { stored }).spec
      .storageClassName;
  expect([classFor(undefined), classFor("")]).toEqual(["local", ""]);
});

test("an autoscaler may scale to zero only on a metric that outlives the pods", () => {
  const spec = {
    minReplicas: 0,
    maxReplicas: 3,
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
  };
  const external = { metric: { name: "queue" }, target: { type: "AverageValue", averageValue: "5" } };
  const kind = "HorizontalPodAutoscaler";
  expect(write({ kind, spec }).errors.join()).toContain("to support scaling to zero replicas");
  const stored = accepted({ kind, spec: { ...spec, metrics: [{ type: "External", external }] } });
  expect(rowOf(stored).Targets).toBe("<unknown>/5 (avg)");
  expect(write(stored).warnings).toEqual([expect.stringContaining("HPAScaleToZero")]);
});

test("an autoscaler's policies have a default when absent, but may not be empty", () => {
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const withRules = (scaleDown) => ({
    kind: "HorizontalPodAutoscaler",
    spec: { maxReplicas: 3, scaleTargetRef, behavior: { scaleDown } },
  });
  expect(accepted(withRules({})).spec.behavior.scaleDown.policies).toHaveLength(1);
  expect(write(withRules({ policies: [] })).errors.join()).toContain(
    "spec.behavior.scaleDown.policies: Required value: must specify at least one Policy",
  );
});

test("every kind with rules exists, and one without effect says so", () => {
  expect(schemaTable.resources.map(idOf)).toEqual(expect.arrayContaining([...RULES_BY_RESOURCE.keys()]));
  expect(write({ kind: "NetworkPolicy" }).warnings).toEqual([]);
  expect(write({ kind: "NetworkPolicy" }, { capabilities: { hasKernelRules: false } }).warnings).toEqual([
    expect.stringContaining("kubedrill stores this NetworkPolicy but does not act on it"),
  ]);
});

const aPodWith = (securityContext) => ({
  kind: "Pod",
  spec: { containers: [{ name: "app", image: "app:1", securityContext }] },
});
const aClaim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

test.each([
  ["appArmorProfile", aPodWith({ appArmorProfile: { type: "RuntimeDefault" } })],
  ["seLinuxOptions", aPodWith({ seLinuxOptions: { level: "s0" } })],
  [undefined, aPodWith({ seLinuxOptions: {}, appArmorProfile: { type: "Unconfined" } })],
  ["this CSINode", { kind: "CSINode", spec: { drivers: [] } }],
  ["the handler gvisor", { kind: "RuntimeClass", handler: "gvisor" }],
  [
    "mountOptions",
    { kind: "StorageClass", provisioner: "kubernetes.io/no-provisioner", mountOptions: ["ro"] },
  ],
  [
    "volumeAttributesClassName",
    { kind: "PersistentVolumeClaim", spec: { ...aClaim, volumeAttributesClassName: "a" } },
  ],
])("%#: a write warns that %s has no effect", (part, object) => {
  expect(write(object)).toMatchObject({ errors: [], warnings: part ? [expect.stringContaining(part)] : [] });
});

test("an autoscaling/v1 autoscaler takes its metrics and behavior from Kubernetes' annotations", () => {
  const metrics = [
    { type: "Resource", resource: { name: "memory", targetAverageUtilization: 70 } },
    { type: "Pods", pods: { metricName: "rps", targetAverageValue: "10" } },
    {
      type: "Object",
      object: { target: { kind: "Service", name: "web" }, metricName: "hits", targetValue: "2k" },
    },
    { type: "External", external: { metricName: "queue", targetAverageValue: "5" } },
  ];
  const policies = [{ Type: "Pods", Value: 1, PeriodSeconds: 60 }];
  const behavior = {
    ScaleUp: null,
    ScaleDown: { StabilizationWindowSeconds: 30, SelectPolicy: null, Policies: policies },
  };
  const annotations = {
    "autoscaling.alpha.kubernetes.io/metrics": JSON.stringify(metrics),
    "autoscaling.alpha.kubernetes.io/behavior": JSON.stringify(behavior),
  };
  const { toStored } = rulesOf("HorizontalPodAutoscaler").conversions["autoscaling/v1"];
  const stored = toStored({
    metadata: { annotations },
    spec: { targetCPUUtilizationPercentage: 50 },
    status: {},
  });
  const average = (averageValue) => ({ type: "AverageValue", averageValue });
  expect(stored.metadata.annotations).toEqual({});
  expect(stored.spec).toEqual({
    behavior: {
      scaleDown: {
        stabilizationWindowSeconds: 30,
        policies: [{ type: "Pods", value: 1, periodSeconds: 60 }],
      },
    },
    metrics: [
      {
        type: "Resource",
        resource: { name: "memory", target: { type: "Utilization", averageUtilization: 70 } },
      },
      { type: "Pods", pods: { metric: { name: "rps" }, target: average("10") } },
      {
        type: "Object",
        object: {
          describedObject: { kind: "Service", name: "web" },
          metric: { name: "hits" },
          target: { type: "Value", value: "2k" },
        },
      },
      { type: "External", external: { metric: { name: "queue" }, target: average("5") } },
      {
        type: "Resource",
        resource: { name: "cpu", target: { type: "Utilization", averageUtilization: 50 } },
      },
    ],
  });
});

test.each([
  [119, "119s"],
  [125, "2m5s"],
  [600, "10m"],
  [3 * 3600 + 60, "3h1m"],
  [47 * 3600, "47h"],
  [49 * 3600, "2d1h"],
  [800 * 86400, "2y70d"],
])("an age of %i s shows as %s", (seconds, want) => {
  expect(humanDuration(seconds * 1000)).toBe(want);
});

const SAMPLES = {
  string: ["", "a", "A b", "None", "Always", "cpu", "constructor"],
  boolean: [true, false],
  int32: [-1, 0, 1],
  int64: [-1, 0, 1],
  Quantity: ["0", "-1", "1u", "1Gi"],
  IntOrString: [0, 1, "x", "5%"],
  bytes: ["eA=="],
};

/** Makes an arbitrary object that decodes: each field is absent or has a value of its type. */
function arbitraryObject(type, pick, outer = []) {
  // A schema holds schemas.
  if (outer.includes(type)) return {};
  const valueOf = (field) =>
    schemaTable.types[field.type]
      ? arbitraryObject(field.type, pick, [...outer, type])
      : pick(field.enum ?? SAMPLES[field.type] ?? [null]);
  const fields = Object.entries(schemaTable.types[type].fields).filter(() => pick([true, false]));
  return Object.fromEntries(
    fields.map(([name, field]) => {
      if (field.shape === "list") return [name, [valueOf(field)]];
      return [name, field.shape === "map" ? { [pick(SAMPLES.string)]: valueOf(field) } : valueOf(field)];
    }),
  );
}

test("no object that decodes makes a rule throw", () => {
  // The first version of a kind is the one that is stored.
  const stored = schemaTable.resources.filter(
    (resource, i, all) =>
      rulesFor(idOf(resource)) && all.findIndex(({ kind }) => kind === resource.kind) === i,
  );
  let seed = 1;
  const pick = (values) => values[(seed = (seed * 48271) % 2147483647) % values.length];
  for (const { group, version, kind } of stored) {
    const type = schemaTable.kinds[[group, version, kind].filter(Boolean).join("/")];
    for (let run = 0; run < 20; run++) {
      const input = { ...arbitraryObject(type, pick), kind, metadata: {} };
      expect(() => {
        const { object, errors } = write(input);
        if (errors.length > 0) return;
        if (rulesOf(kind).columns) rowOf(object);
        write({ ...arbitraryObject(type, pick), kind, metadata: {} }, { old: object });
      }, kind).not.toThrow();
    }
  }
});
