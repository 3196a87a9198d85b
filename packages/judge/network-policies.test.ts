import { expect, test } from "vitest";
import { unenforcedPolicyDoubtOn } from "./network-policies.ts";

const networkPolicies = [{ id: "shop/networkpolicy/deny", fromMs: 1000, toMs: 2000 }];
const doubtAt = (fromMs, proxiedServices) =>
  unenforcedPolicyDoubtOn(
    { type: "failedRequests" },
    { timeline: { networkPolicies, proxiedServices }, window: { fromMs, toMs: fromMs + 500 } },
  );

test("a check is in doubt while a policy exists that the cluster cannot enforce", () => {
  expect(doubtAt(1200, {})).toContain("shop/networkpolicy/deny had no effect");
  expect([doubtAt(0, {}), doubtAt(2500, {}), doubtAt(1200, undefined)]).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});
