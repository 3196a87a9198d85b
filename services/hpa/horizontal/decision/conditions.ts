// An HPA's conditions, in Kubernetes' words.
// Upstream: pkg/controller/podautoscaler/horizontal.go.
import type { HorizontalPodAutoscalerCondition as Condition } from "#kube/types";
import type { Limit } from "./behavior.ts";

const conditionOf =
  (type: string) =>
  (holds: boolean, reason: string, message: string): Condition => ({
    type,
    status: holds ? "True" : "False",
    reason,
    message,
  });

export const ableToScale = conditionOf("AbleToScale");
export const scalingActive = conditionOf("ScalingActive");
const scalingLimited = conditionOf("ScalingLimited");

export type Window = "ScaleUpStabilized" | "ScaleDownStabilized";

const MESSAGES: Readonly<Record<Window | Limit, string>> = {
  ScaleUpStabilized:
    "recent recommendations were lower than current one, applying the lowest recent recommendation",
  ScaleDownStabilized:
    "recent recommendations were higher than current one, applying the highest recent recommendation",
  ScaleUpLimit: "the desired replica count is increasing faster than the maximum scale rate",
  ScaleDownLimit: "the desired replica count is decreasing faster than the maximum scale rate",
  TooManyReplicas: "the desired replica count is more than the maximum replica count",
  TooFewReplicas: "the desired replica count is less than the minimum replica count",
};

export const windowCondition = (window: Window | undefined): Condition =>
  window
    ? ableToScale(true, window, MESSAGES[window])
    : ableToScale(true, "ReadyForNewScale", "recommended size matches current size");

export const limitCondition = (limit: Limit | undefined): Condition =>
  limit
    ? scalingLimited(true, limit, MESSAGES[limit])
    : scalingLimited(false, "DesiredWithinRange", "the desired count is within the acceptable range");
