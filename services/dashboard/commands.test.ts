import { expect, test } from "vitest";
import { parseAction } from "./actions.ts";
import { commandFor } from "./commands.ts";

const LOAD = {
  type: "load",
  namespace: "demo",
  service: "web",
  port: 80,
  path: "/?a&b",
  rate: 5,
  seconds: 9,
};

test.each([
  [{ type: "fault", verb: "kill", target: "node/a" }, "default", "kubedrill kill node/a"],
  [{ type: "speed", speed: 10 }, "two", "kubedrill --name two speed 10"],
  [LOAD, "default", "kubedrill load 'svc/web:80/?a&b' -n demo --rate 5 --duration 9s"],
])("%j in cluster %s", (action, name, line) => {
  expect(commandFor(parseAction(action), { name, loads: [] })).toBe(line);
});

test.each([
  [{ ...LOAD, path: "cart" }, "path: must start with /"],
  [{ ...LOAD, rate: 0 }, "rate:"],
  [{ type: "delete", namespace: "demo", name: "" }, "name: must be a Kubernetes name"],
  [null, "action:"],
])("%j is refused", (action, message) => expect(() => parseAction(action)).toThrow(message));
