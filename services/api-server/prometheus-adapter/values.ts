// Helpers that the custom and external metrics APIs share.
import { ApiError } from "#kube/api-error";
import { fromMillis } from "#kube/quantity";
import { meetsRequirement } from "#kube/selectors";
import type { Labels } from "#kube/types";
import { parseLabelSelector } from "../core/label-selector.ts";

/** Formats a value as a quantity with three decimal places, as adapters do. */
export const quantityOf = (value: number): string =>
  fromMillis(Math.max(-Number.MAX_VALUE, Math.min(value * 1000, Number.MAX_VALUE)));

export function labelTest(selector: string | null): (labels: Labels | undefined) => boolean {
  const requirements = parseLabelSelector(selector ?? "");
  return (labels) => requirements.every((requirement) => meetsRequirement(requirement, labels));
}

/** The 404 for a missing metric. Its message begins as a real adapter's does, and goes on to say why. */
export const metricNotFound = (what: string, why: string): ApiError =>
  new ApiError(404, "NotFound", `the server could not find the metric ${what}: ${why}`);
