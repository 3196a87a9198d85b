import { expect, test } from "vitest";
import { imageRule } from "./image-rules.ts";

test("takes YAML's numbers and booleans as text", () => {
  const mapped = imageRule.parse({ match: "web", command: ["serve", 80], env: { DEBUG: true } });
  expect(mapped).toEqual({ match: "web", command: ["serve", "80"], env: { DEBUG: "true" } });
  const { standIn } = imageRule.parse({ match: "*", standIn: { concurrency: 4, ready: false } });
  expect(standIn).toEqual({ concurrency: "4", ready: "false" });
});

test.each([
  [{}, "", "but has none"],
  [{ command: ["a"], missing: true }, "", "but has command and missing"],
  [{ command: "node server.js" }, "command", "a list of words"],
  [{ command: [] }, "command", "the program to run"],
  [{ command: ["a"], mounts: ["lib"] }, "mounts.0", "absolute"],
  [{ standIn: {}, directory: "." }, "directory", "only with command"],
  [{ standIn: { latency: 5 } }, "standIn.latency", "must be a duration"],
  [{ standIn: { latancy: "5s" } }, "standIn", "latancy"],
  [{ missing: false }, "missing", "must be true"],
])("refuses %j", (fields, path, message) => {
  const [issue] = imageRule.safeParse({ match: "web", ...fields }).error.issues;
  expect(issue.path.join(".")).toBe(path);
  expect(issue.message).toContain(message);
});
