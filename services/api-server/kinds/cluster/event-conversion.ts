import type { JsonObject } from "#kube/json";
import type { Conversion } from "../kind-rules.ts";

const CORE_NAMES = new Map([
  ["regarding", "involvedObject"],
  ["note", "message"],
  ["reportingController", "reportingComponent"],
  ["deprecatedSource", "source"],
  ["deprecatedCount", "count"],
  ["deprecatedFirstTimestamp", "firstTimestamp"],
  ["deprecatedLastTimestamp", "lastTimestamp"],
]);
const GROUP_NAMES = new Map([...CORE_NAMES].map(([group, core]) => [core, group]));

const renaming =
  (names: ReadonlyMap<string, string>) =>
  (object: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(object).map(([name, value]) => [names.get(name) ?? name, value]));

/**
 * The conversion for events.k8s.io, which serves the core group's events under other field names.
 * Upstream: pkg/apis/events/v1/conversion.go.
 */
export const eventsV1: Conversion = {
  toStored: renaming(CORE_NAMES),
  fromStored: renaming(GROUP_NAMES),
};
