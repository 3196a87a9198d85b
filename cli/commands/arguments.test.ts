import { expect, test } from "vitest";
import { separatePassThroughArgs } from "./kubectl.ts";
import { parseLoadTarget } from "./load.ts";

test.each([
  ["kubectl get pods -n demo", "kubectl -- get pods -n demo"],
  ["kubectl expose deploy/a --name b", "kubectl -- expose deploy/a --name b"],
  ["--name a -n b kubectl get --help", "--name a -n b kubectl -- get --help"],
  ["--name a kubectl --help", "--name a kubectl --help"],
  ["kubectl -- --help", "kubectl -- --help"],
  ["--name=a -nb kubectl version", "--name=a -nb kubectl -- version"],
  ["kubectl --name a exec p -- ls", "kubectl --name a -- exec p -- ls"],
  ["kubectl -- get pods", "kubectl -- get pods"],
  ["--name kubectl status", "--name kubectl status"],
  ["help kubectl", "help kubectl"],
])("%s is read as %s", (given, wanted) => {
  expect(separatePassThroughArgs(given.split(" ")).join(" ")).toBe(wanted);
});

test.each([
  ["svc/web", { service: "web", port: "", path: "/" }],
  ["service/web:http/a/b?c=d:e", { service: "web", port: "http", path: "/a/b?c=d:e" }],
  ["svc/web:8080", { service: "web", port: "8080", path: "/" }],
])("reads the load target %s", (text, wanted) => {
  expect(parseLoadTarget(text)).toEqual(wanted);
});

test.each(["web", "pod/web", "svc/web/a b", "svc/web/\r\nHost: x"])("refuses the load target %j", (text) => {
  expect(() => parseLoadTarget(text)).toThrow("svc/NAME");
});
