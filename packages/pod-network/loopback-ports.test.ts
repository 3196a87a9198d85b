import { expect, test } from "vitest";
import { formatLoopbackPorts, LOOPBACK_PORTS_ANNOTATION, loopbackPortsOf } from "./loopback-ports.ts";

test("loopback ports are written in numeric order", () => {
  expect(formatLoopbackPorts(new Map().set(443, 20_114).set(80, 20_113))).toBe("80:20113,443:20114");
});

test.each([
  ["80:20113,443:20114", { 80: 20_113, 443: 20_114 }],
  [undefined, {}],
  ["http:80,80:,443:20114", { 443: 20_114 }],
  ["80:99999,81:0,123456:20113,82:201134", {}],
])("the annotation %j, which anyone may edit, gives only real ports", (text, want) => {
  const ports = loopbackPortsOf({ annotations: { [LOOPBACK_PORTS_ANNOTATION]: text } });
  expect(Object.fromEntries(ports)).toEqual(want);
});
