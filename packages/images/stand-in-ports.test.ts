import { expect, test } from "vitest";
import { imageRule } from "#protocol/settings/image-rules";
import { formatServingSettings, parseServingSettings, unverifiedPorts } from "./stand-in-ports.ts";

const declaring = (containerPort, more = {}) => ({ ports: [{ containerPort, ...more }] });
const readinessProbe = { tcpSocket: { port: 81 } };
const UNVERIFIED = [{ field: "readinessProbe", port: 81 }];

test.each([
  ["the container declares it", declaring(81), {}, []],
  ["the container declares another", declaring(80), {}, UNVERIFIED],
  ["nothing is declared", {}, {}, UNVERIFIED],
  ["it is declared for UDP", declaring(81, { protocol: "UDP" }), {}, UNVERIFIED],
  ["a sidecar declares it", {}, { initContainers: [{ ...declaring(81), restartPolicy: "Always" }] }, []],
  ["an init container declares it", {}, { initContainers: [declaring(81)] }, UNVERIFIED],
  ["it is a name", { readinessProbe: { tcpSocket: { port: "web" } } }, {}, []],
  ["it is another host's", { readinessProbe: { tcpSocket: { host: "db", port: 81 } } }, {}, []],
])("a probed port where %s", (_case, fields, spec, expected) => {
  const container = { readinessProbe, ...fields };
  expect(unverifiedPorts({ containers: [container], ...spec }, container)).toEqual(expected);
});

test("each probe and hook is named by its field", () => {
  const container = {
    startupProbe: { exec: { command: ["true"] } },
    livenessProbe: { grpc: { port: 1 } },
    lifecycle: { preStop: { httpGet: { port: 2 } } },
  };
  expect(unverifiedPorts({ containers: [container] }, container)).toEqual([
    { field: "livenessProbe", port: 1 },
    { field: "lifecycle.preStop", port: 2 },
  ]);
});

test.each([{}, { listens: "" }, { paths: "/a,/b/*" }, { listens: "80,53/udp", paths: "/" }])(
  "%j is read back from an event's message",
  (served) => expect(parseServingSettings(`takes its place${formatServingSettings(served)}`)).toEqual(served),
);

test("a rule's listens may be a bare number", () => {
  expect(imageRule.parse({ match: "web", standIn: { listens: 8080 } }).standIn).toEqual({ listens: "8080" });
});
