import { expect, test } from "vitest";
import { feedSubject, usageSubject } from "./subjects.ts";

test("a dotted name stays one part of a subject", () => {
  expect(feedSubject("deployments.apps")).toBe("feed.deployments_apps");
  expect(feedSubject("pods", "a.eu.example")).toBe("feed.pods.a_eu_example");
  expect(usageSubject("a.eu.example")).toBe("usage.a_eu_example");
});
