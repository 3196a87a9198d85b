import { expect, test } from "vitest";
import { checkClusterDocument } from "./check.ts";
import { configOf } from "./schema.ts";

const read = (zoneLatency) =>
  configOf(
    "",
    checkClusterDocument({ value: { zoneLatency }, locate: () => "cluster.yaml" }, "/"),
    "namespaces",
  ).zoneLatency;

test.each([
  ["2ms", [{ roundTripMs: 2 }]],
  ["0s", undefined],
  [
    [{ between: ["zone-a", "zone-c"], roundTrip: "30ms" }],
    [{ between: ["zone-a", "zone-c"], roundTripMs: 30 }],
  ],
])("zoneLatency: %j is read", (written, latency) => {
  expect(read(written)).toEqual(latency);
});

test.each([
  [2, "must be a duration"],
  [
    [{ between: ["zone-a", "zone-x"], roundTrip: "1ms" }],
    'names the zone "zone-x", which no node or pool has',
  ],
  [[{ between: ["zone-a", "zone-a"], roundTrip: "1ms" }], "must list two different zones"],
  [[{ between: ["zone-a", "zone-b"], roundTrip: "1m" }], "a duration from 0s to 10s"],
])("zoneLatency: %j is refused", (written, message) => {
  expect(() => read(written)).toThrow(message);
});
