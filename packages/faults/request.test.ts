import { expect, test } from "vitest";
import { checkRequest, describeFault } from "./request.ts";
import { FAULTS } from "./table.ts";
import { parseNumber } from "./values.ts";

const check = (verb, target, amount, options, namespace) =>
  checkRequest({ verb, target, amount, options, namespace });

test.each([
  [["delay", "service/redis", 200, { from: "Deployment/web" }], "delay svc/redis by 200ms from deploy/web"],
  [["drop", "po/a", 0.05, { from: "default/sts/db" }, "shop"], "drop shop/pod/a 5% from sts/db"],
  [["delay", "node/svc/a", 30, { jitter: 5 }], "delay node/svc/a by 30ms with 5ms of jitter"],
  [["delay", "zone/a", 30, { from: "zone/b" }], "delay zone/a by 30ms from zone/b"],
  [["partition", "ds/log", 0, { oneWay: true }], "partition ds/log one way"],
  [["throttle", "sts/db", 1.5e6, { oneWay: false }], "throttle sts/db to 1.5mbit"],
  [["kill", "dns"], "kill dns"],
])("%j is a rule on traffic", (request, words) => {
  const checked = check(...request);
  expect([checked.form?.enforcer, describeFault(checked)]).toEqual(["traffic", words]);
});

test.each([
  ["delay", "zone/a", 30],
  ["drop", "node/a", 0.5],
  ["partition", "hollow-nodes", 0],
  ["partition", "node-of/deploy/web", 0],
])("with no --from, %s %s is done to processes", (...request) => {
  expect(check(...request).form).toBeUndefined();
});

test.each([
  [["delay", "etcd-store", 1], "etcd-store makes no API calls and reads no feed"],
  [["delay", "scheduler", 1, { from: "deploy/web" }], "delay scheduler takes no --from"],
  [["delay", "node/a", 9, { jitter: 1 }], "delay node/a takes no --jitter without --from"],
  [["delay", "svc/a", 9, { jitter: 10 }], "the jitter can be at most as long as the delay"],
  [
    ["delay", "svc/a", 9, { from: "scheduler" }],
    '--from takes svc/NAME, deploy/NAME, sts/NAME, ds/NAME, pod/NAME, node/NAME or zone/NAME, not "scheduler"',
  ],
  [["delay", "svc/a", 9, { from: "" }], "--from takes"],
  [["delay", "svc/a; flush ruleset", 9], '"a; flush ruleset" is not a Kubernetes name'],
  [["delay", "svc/a:80", 9], '"a:80" is not a Kubernetes name'],
  [["delay", "node/a", 9, { from: "node/a" }], "node/a has no link to itself"],
  [["drop", "hollow-nodes", 0.5, { from: "node/a" }], "hollow nodes send and receive no packets"],
  [["throttle", "node/a", 1e6], "only pods can be throttled, or a node or a zone with --from"],
  [["throttle", "svc/a", 10], "a rate must be from 8kbit to 10gbit"],
  [["kill", "deploy/web"], "deploy/web is not a target of kill"],
  [["resume", "dns"], "dns has no fault that resume could end"],
])("%j is refused", (request, message) => {
  expect(() => check(...request)).toThrow(message);
});

test.each([
  ["10mbit", 10e6],
  ["1.5Gbit/s", 1.5e9],
  ["10Mbps", 10e6],
  ["10M", 10e6],
  ["500kB/s", 4e6],
  ["10mbps", undefined],
  ["10m", undefined],
  ["100000", undefined],
  ["1kbit", undefined],
])("the rate %s is %s bits a second", (text, bits) => {
  expect(parseNumber(FAULTS.throttle.parameter, text)).toBe(bits);
});
