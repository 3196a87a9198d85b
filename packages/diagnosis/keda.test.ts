import { expect, test } from "vitest";
import { controlledBy } from "#kube/meta";
import { CREATED_AT, storedObject } from "#kube/objects.fixtures";
import { diagnose, diagnoseAll } from "./diagnose.ts";
import { formatDiagnosis } from "./format.ts";
import { SOURCES } from "./snapshot.ts";

const condition = (type, status, reason, message?) => ({ type, status, reason, message });
const READY = condition("Ready", "True", "ScaledObjectReady");
const INACTIVE = condition("Active", "False", "ScalerNotActive");
const ACTIVE = condition("Active", "True", "ScalerActive");
const FAILING = condition("Ready", "False", "TriggerError");
const reading = { trigger: "kafka", metricName: "s0-kafka", target: 5, activation: 0, isActive: false };
const unread = { ...reading, error: "it has no value", needsValueAs: "orders" };

const worker = storedObject(SOURCES.deployments, "worker", {
  metadata: { uid: "deployment" },
  spec: { replicas: 0, template: { spec: { containers: [] } } },
  status: { observedGeneration: 1 },
});

/** The diagnoses of a Deployment at zero, of its ScaledObject and of that one's HPA. */
function diagnoses({
  conditions,
  readings = undefined,
  annotations = {},
  ofHpa = condition("ScalingActive", "False", "ScalingDisabled"),
}) {
  const object = storedObject(SOURCES.scaledObjects, "worker", {
    metadata: { annotations },
    spec: { scaleTargetRef: { name: "worker" }, maxReplicaCount: 4, triggers: [] },
    status: { conditions, kubedrillReadings: readings },
  });
  const hpa = storedObject(SOURCES.autoscalers, "worker", {
    metadata: { uid: "hpa", ownerReferences: [controlledBy(object)] },
    spec: { scaleTargetRef: { kind: "Deployment", name: "worker" }, maxReplicas: 4 },
    status: { desiredReplicas: 0, conditions: [condition("AbleToScale", "True", "ReadyForNewScale"), ofHpa] },
  });
  const snapshot = {
    nowMs: Date.parse(CREATED_AT),
    scaledObjects: [object],
    autoscalers: [hpa],
    deployments: [worker],
  };
  return ["Deployment", "ScaledObject", "HorizontalPodAutoscaler"].map((kind) =>
    diagnose(snapshot, { kind, name: "worker", namespace: object.metadata.namespace }),
  );
}

test.each([
  ["keda-at-zero", "warning", "raise minReplicaCount", { conditions: [READY, INACTIVE] }],
  [
    "trigger-failed",
    "stuck",
    "kubedrill metric set orders VALUE",
    { conditions: [FAILING, INACTIVE], readings: [unread] },
  ],
  ["trigger-failed", "stuck", "TriggerError", { conditions: [FAILING, INACTIVE] }],
  [
    "trigger-failed",
    "warning",
    "the fallback sets the count",
    { conditions: [READY, ACTIVE, condition("Fallback", "True", "FallbackExists")], readings: [unread] },
  ],
  [
    "keda-refused",
    "stuck",
    "no such target",
    { conditions: [condition("Ready", "False", "ScaledObjectCheckFailed", "no such target")] },
  ],
  [
    "keda-paused",
    "warning",
    "paused-replicas: 0",
    { conditions: [READY], annotations: { "autoscaling.keda.sh/paused-replicas": "0" } },
  ],
  [
    "trigger-stand-in",
    "warning",
    "given as orders",
    { conditions: [READY, ACTIVE], readings: [{ ...reading, value: 3, givenAs: "orders" }] },
  ],
  [
    "hpa-limited",
    "stuck",
    "Raise maxReplicaCount",
    { conditions: [READY, ACTIVE], ofHpa: condition("ScalingLimited", "True", "TooManyReplicas") },
  ],
])(
  "%s is a finding of severity %s that says %j, whichever object is asked about",
  (cause, severity, text, state) => {
    for (const diagnosis of diagnoses(state)) {
      expect(diagnosis.findings).toMatchObject([{ cause, severity }]);
      expect(formatDiagnosis(diagnosis)).toContain(text);
      expect(formatDiagnosis(diagnosis)).not.toMatch(/Scale the target|maxReplicas\b/);
    }
  },
);

const VALID = { scaleTargetRef: { name: "worker" }, jobTargetRef: { template: {} }, triggers: [] };

test.each([
  ["spec", { spec: undefined }],
  ["spec", { spec: "worker" }],
  ["TargetRef", { spec: { triggers: [] } }],
  ["TargetRef", { spec: { ...VALID, scaleTargetRef: null, jobTargetRef: null } }],
  ["spec.triggers", { spec: { ...VALID, triggers: [null] } }],
  ["status", { spec: VALID, status: null }],
  ["status.conditions", { spec: VALID, status: { conditions: "Ready" } }],
  ["status.conditions", { spec: VALID, status: { conditions: [{ type: "Ready", reason: 5 }] } }],
  ["status.kubedrillReadings", { spec: VALID, status: { kubedrillReadings: [{ givenAs: "a" }] } }],
])("an object with a malformed %s is stuck, and spoils no other answer", (field, parts) => {
  const diagnosed = diagnoseAll({
    nowMs: Date.parse(CREATED_AT),
    deployments: [worker],
    scaledObjects: [{ ...storedObject(SOURCES.scaledObjects, "a"), ...parts }],
    scaledJobs: [{ ...storedObject(SOURCES.scaledJobs, "b"), ...parts }],
  });
  expect(diagnosed.map(({ state }) => state)).toEqual(["fine", "stuck", "stuck"]);
  for (const diagnosis of diagnosed.slice(1))
    expect(formatDiagnosis(diagnosis)).toContain(`${field} is missing`);
});
