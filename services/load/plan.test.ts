import { expect, test } from "vitest";
import { LoadPlan } from "#proto/load";
import { checkPlan } from "./plan.ts";

const check = (fields) =>
  checkPlan(new LoadPlan({ service: "web", ratePerSecond: 1, durationMs: 1000, ...fields }));

test("fills in defaults", () => {
  expect(check({})).toMatchObject({ service: "default/web", path: "/", timeoutMs: 5000 });
});

test("a path stays one path", () => {
  expect(check({ path: "/é b%20?q=1\r\nX: y" }).path).toBe("/%C3%A9%20b%20?q=1%0D%0AX:%20y");
});

test.each([
  [{ service: "" }, "name the Service"],
  [{ service: "s".repeat(64) }, "at most 63 characters"],
  [{ ratePerSecond: 0 }, "the rate must be above 0"],
  [{ ratePerSecond: NaN }, "the rate must be above 0"],
  [{ ratePerSecond: 50_001 }, "at most 50000 requests a second, not 50001"],
  [{ durationMs: Infinity }, "the duration must be above 0 and at most 86400 seconds"],
  [{ timeoutMs: -1 }, "the time-out must be above 0"],
  [{ path: "health" }, 'the path must start with "/"'],
])("refuses %o", (fields, message) => {
  expect(() => check(fields)).toThrow(message);
});
