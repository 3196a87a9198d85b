import { expect, test } from "vitest";
import { isOnlyRedirected, isRedirectedBefore } from "./refusals.ts";

test.each([
  ["an app that serves", { 200: 9 }, {}, false, false],
  ["an app that redirects", { 302: 9 }, { web: 9 }, true, false],
  ["the built-in controller's redirect", { 308: 9 }, {}, true, true],
  ["a real controller's redirect", { 308: 9 }, { controller: 9 }, true, true],
  ["a redirect for a share of the requests", { 200: 5, 301: 4 }, { web: 5 }, false, true],
])("tells who redirected, for %s", (_, responsesByStatus, byPod, isOnly, isBefore) => {
  const load = {
    responsesByStatus,
    pods: Object.entries(byPod).map(([pod, requests]) => ({ pod, requests })),
  };
  expect([isOnlyRedirected(load), isRedirectedBefore([{ name: "web" }], load)]).toEqual([isOnly, isBefore]);
});
