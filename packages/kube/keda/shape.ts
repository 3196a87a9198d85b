// Checks that an object of KEDA's kinds has the shape that its type promises. kubedrill's own schemas ensure that, but
// an external cluster, or a kept one that had a user's CustomResourceDefinition, may hold anything under those names.
import { scaledJobs, type Scalable } from "./objects.ts";

type Fields = Readonly<Record<string, unknown>>;

const isMap = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isOptional = (value: unknown, type: "string" | "number"): boolean =>
  value === undefined || typeof value === type;
const isListOf = (value: unknown, fits: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(fits);

const isTarget = (value: unknown): boolean =>
  isMap(value) && typeof value.name === "string" && isOptional(value.kind, "string");
const isTrigger = (value: unknown): boolean => isMap(value) && typeof value.type === "string";
const isCondition = (value: unknown): boolean => isMap(value) && isOptional(value.reason, "string");
const isReading = (value: unknown): boolean =>
  isMap(value) &&
  [value.target, value.activation, value.value ?? 0].every((each) => typeof each === "number");

/** The first field that is missing or of the wrong type, among those that `why` and reports read. */
export function malformedFieldOf(object: Scalable): string | undefined {
  const { kind, spec, status = {} } = object as unknown as Fields;
  if (!isMap(spec)) return "spec";
  if (!isMap(status)) return "status";
  const { conditions = [], kubedrillReadings = [], kubedrillProblems = [] } = status;
  const checks = {
    ...(kind === scaledJobs.kind
      ? { "spec.jobTargetRef": isMap(spec.jobTargetRef) && isMap(spec.jobTargetRef.template) }
      : { "spec.scaleTargetRef": isTarget(spec.scaleTargetRef) }),
    "spec.triggers": isListOf(spec.triggers, isTrigger),
    "spec.idleReplicaCount": isOptional(spec.idleReplicaCount, "number"),
    "spec.minReplicaCount": isOptional(spec.minReplicaCount, "number"),
    "spec.maxReplicaCount": isOptional(spec.maxReplicaCount, "number"),
    "status.conditions": isListOf(conditions, isCondition),
    "status.kubedrillReadings": isListOf(kubedrillReadings, isReading),
    "status.kubedrillProblems": isListOf(kubedrillProblems, (each) => typeof each === "string"),
  };
  return Object.entries(checks).find(([, holds]) => !holds)?.[0];
}

export const isWellFormed = (object: Scalable): boolean => malformedFieldOf(object) === undefined;
