// Upstream: pkg/apis/autoscaling/validation/validation.go.
import { groupOf } from "#kube/resources";
import type { HorizontalPodAutoscalerSpec, HPAScalingRules, MetricSpec, MetricTarget } from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import { nanosOf } from "../quantities.ts";
import {
  each,
  fieldsSet,
  formatted,
  NOT_NEGATIVE,
  oneOf,
  present,
  type Errors,
} from "../validation/fields.ts";
import { pathSegmentName } from "../validation/formats.ts";

const MAX_WINDOW_SECONDS = 3600;
const MAX_PERIOD_SECONDS = 1800;
const SOURCES = ["object", "external", "pods", "resource", "containerResource"] as const;
const METRIC_TYPES = ["ContainerResource", "External", "Object", "Pods", "Resource"];

function* checkTarget(path: string, target: Partial<MetricTarget>): Errors {
  const { type = "", averageUtilization = 1 } = target;
  yield* present(`${path}.type`, type, "must specify a metric target type");
  if (!["Utilization", "Value", "AverageValue"].includes(type)) {
    yield invalid(`${path}.type`, type, "must be either Utilization, Value, or AverageValue");
  }
  for (const field of fieldsSet(target, ["value", "averageValue"])) {
    if (nanosOf(target[field]) <= 0n) yield invalid(`${path}.${field}`, target[field], "must be positive");
  }
  if (averageUtilization < 1)
    yield invalid(`${path}.averageUtilization`, averageUtilization, "must be greater than 0");
}

function* checkSource(path: string, kind: (typeof SOURCES)[number], metric: MetricSpec): Errors {
  const target: Partial<MetricTarget> = metric[kind]?.target ?? {};
  const stated = fieldsSet(target, ["value", "averageValue", "averageUtilization"]).filter(
    (field) =>
      field !== (kind === "resource" || kind === "containerResource" ? "value" : "averageUtilization"),
  );
  if (kind === "resource" || kind === "containerResource") {
    yield* present(`${path}.name`, metric[kind]?.name, "must specify a resource name");
    if (kind === "containerResource")
      yield* present(`${path}.container`, metric[kind]?.container, "must specify a container");
    yield* checkTarget(`${path}.target`, target);
    const both = "a target raw value and a target utilization";
    if (stated.length > 1) yield forbidden(`${path}.target.averageValue`, `may not set both ${both}`);
    yield* present(
      `${path}.target.averageUtilization`,
      stated[0],
      `must set either ${both.replace("and", "or")}`,
    );
    return;
  }
  yield* present(`${path}.metric.name`, metric[kind]?.metric?.name, "must specify a metric name");
  yield* checkTarget(`${path}.target`, target);
  const at = `${path}.target.averageValue`;
  if (kind === "pods") yield* present(at, target.averageValue, "must specify a positive target averageValue");
  if (kind === "object") yield* present(at, stated[0], "must set either a target value or averageValue");
  if (kind !== "external") return;
  yield* present(at, stated[0], "must set either a target value for metric or a per-pod target");
  if (stated.length > 1) {
    yield forbidden(
      `${path}.target.value`,
      "may not set both a target value for metric and a per-pod target",
    );
  }
}

function* checkMetric(path: string, metric: MetricSpec): Errors {
  const { type = "" } = metric;
  yield* present(`${path}.type`, type, "must specify a metric source type");
  yield* oneOf(`${path}.type`, type, METRIC_TYPES);
  const populated = fieldsSet(metric, SOURCES);
  if (populated[0]) yield* checkSource(`${path}.${populated[0]}`, populated[0], metric);
  const expected = SOURCES.find((kind) => kind.toLowerCase() === type.toLowerCase());
  if (expected)
    yield* present(
      `${path}.${expected}`,
      metric[expected],
      "must populate information for the given metric source",
    );
  for (const kind of populated.length > 1 ? populated : []) {
    if (kind !== expected) yield forbidden(`${path}.${kind}`, "must populate the given metric source only");
  }
}

function* checkRules(path: string, rules: HPAScalingRules | undefined): Errors {
  if (!rules) return;
  const { stabilizationWindowSeconds: window = 0, tolerance } = rules;
  if (window < 0 || window > MAX_WINDOW_SECONDS) {
    const rule = window < 0 ? "greater than or equal to zero" : `less than or equal to ${MAX_WINDOW_SECONDS}`;
    yield invalid(`${path}.stabilizationWindowSeconds`, window, `must be ${rule}`);
  }
  yield* oneOf(`${path}.selectPolicy`, rules.selectPolicy, ["Disabled", "Max", "Min"]);
  if (!rules.policies?.length) yield required(`${path}.policies`, "must specify at least one Policy");
  yield* each(
    `${path}.policies`,
    rules.policies,
    function* (at, { type = "", value = 0, periodSeconds = 0 }) {
      yield* oneOf(`${at}.type`, type, ["Percent", "Pods"]);
      if (value <= 0) yield invalid(`${at}.value`, value, "must be greater than zero");
      if (periodSeconds > 0 && periodSeconds <= MAX_PERIOD_SECONDS) return;
      const rule = periodSeconds > 0 ? `less than or equal to ${MAX_PERIOD_SECONDS}` : "greater than zero";
      yield invalid(`${at}.periodSeconds`, periodSeconds, `must be ${rule}`);
    },
  );
  if (tolerance?.startsWith("-")) yield invalid(`${path}.tolerance`, tolerance, NOT_NEGATIVE);
}

export function* checkAutoscalerSpec(spec: HorizontalPodAutoscalerSpec): Errors {
  const { minReplicas = 1, maxReplicas = 0, scaleTargetRef, metrics = [] } = spec;
  if (minReplicas < 0) yield invalid("spec.minReplicas", minReplicas, NOT_NEGATIVE);
  if (maxReplicas < 1) yield invalid("spec.maxReplicas", maxReplicas, "must be greater than 0");
  if (maxReplicas < minReplicas) {
    yield invalid("spec.maxReplicas", maxReplicas, "must be greater than or equal to `minReplicas`");
  }
  yield* present("spec.scaleTargetRef.kind", scaleTargetRef?.kind);
  yield* present("spec.scaleTargetRef.name", scaleTargetRef?.name);
  for (const field of ["kind", "name"] as const) {
    yield* formatted(`spec.scaleTargetRef.${field}`, scaleTargetRef?.[field], (text) =>
      pathSegmentName(text, false),
    );
  }
  const { apiVersion = "", kind } = scaleTargetRef ?? {};
  if (!groupOf(apiVersion) && kind !== "ReplicationController") {
    yield invalid("spec.scaleTargetRef.apiVersion", apiVersion, "apiVersion must specify API group");
  }
  yield* each("spec.metrics", metrics, checkMetric);
  // With no pods there are no pod metrics, so nothing else could wake the workload.
  if (minReplicas === 0 && !metrics.some(({ type }) => type === "Object" || type === "External")) {
    const rule = "must specify at least one Object or External metric to support scaling to zero replicas";
    yield forbidden("spec.metrics", rule);
  }
  yield* checkRules("spec.behavior.scaleUp", spec.behavior?.scaleUp);
  yield* checkRules("spec.behavior.scaleDown", spec.behavior?.scaleDown);
}
