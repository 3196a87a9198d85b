import fc from "fast-check";
import { expect, test } from "vitest";
import { decode } from "./decode.ts";
import { DecodeError } from "./json.ts";
import { structOfKind } from "./struct.ts";

const POD = structOfKind("v1", "Pod");
const CONFIG_MAP = structOfKind("v1", "ConfigMap");
const withContainer = (container) => ({ spec: { containers: [{ name: "app", ...container }] } });
const containerOf = (container) => decode(POD, withContainer(container)).object.spec.containers[0];

test("drops what Go would not print, and keeps a pointer's zero", () => {
  const { object } = decode(POD, {
    metadata: { name: "web", labels: {}, finalizers: [], generateName: "", creationTimestamp: null },
    spec: { containers: [], hostNetwork: false, terminationGracePeriodSeconds: 0 },
  });
  expect(object).toEqual({
    metadata: { name: "web" },
    spec: { containers: [], terminationGracePeriodSeconds: 0 },
    status: {},
  });
});

test("fills in what Go always prints", () => {
  const env = [{ name: "CPU", valueFrom: { resourceFieldRef: { resource: "limits.cpu" } } }];
  expect(containerOf({ ports: [{ containerPort: 80 }], env })).toEqual({
    name: "app",
    resources: {},
    ports: [{ containerPort: 80, protocol: "TCP" }],
    env: [{ name: "CPU", valueFrom: { resourceFieldRef: { resource: "limits.cpu", divisor: "0" } } }],
  });
});

test("makes quantities and times canonical", () => {
  expect(containerOf({ resources: { limits: { cpu: 0.5, memory: "1.5Gi" } } }).resources.limits).toEqual({
    cpu: "500m",
    memory: "1536Mi",
  });
  const lease = decode(structOfKind("coordination.k8s.io/v1", "Lease"), {
    metadata: { creationTimestamp: "2026-01-01T02:00:00.9+02:00" },
    spec: { renewTime: "2026-01-01T00:00:00.25Z" },
  }).object;
  expect(lease.metadata.creationTimestamp).toBe("2026-01-01T00:00:00Z");
  expect(lease.spec.renewTime).toBe("2026-01-01T00:00:00.250000Z");
});

test("names unknown fields by their path, and leaves them out", () => {
  const { object, unknownFields } = decode(POD, {
    ...withContainer({ readinessProbe: { httpget: {} } }),
    constructor: 1,
  });
  expect(unknownFields).toEqual(["spec.containers[0].readinessProbe.httpget", "constructor"]);
  expect(object.spec.containers[0].readinessProbe).toEqual({});
});

test.each([
  [
    { ports: [{ containerPort: "80" }] },
    "json: cannot unmarshal string into Go struct field ContainerPort.spec.containers.ports.containerPort of type int32",
  ],
  [{ ports: [{ containerPort: 2 ** 31 }] }, "cannot unmarshal number 2147483648 into"],
  [
    { env: [{ name: "A", value: true }] },
    "bool into Go struct field EnvVar.spec.containers.env.value of type string",
  ],
  [{ command: "sleep" }, "string into Go struct field Container.spec.containers.command of type []string"],
  [{ resources: { limits: { memory: "1GB" } } }, "quantities must match the regular expression"],
])("refuses %j", (container, message) => {
  expect(() => containerOf(container)).toThrow(message);
});

test("refuses bad base64", () => {
  expect(() => decode(CONFIG_MAP, { binaryData: { a: "abc!" } })).toThrow(
    "illegal base64 data at input byte 3",
  );
  expect(decode(CONFIG_MAP, { binaryData: { a: "aGk=\n" } }).object.binaryData).toEqual({ a: "aGk=" });
});

test("keeps __proto__ as an ordinary key", () => {
  const { object } = decode(CONFIG_MAP, JSON.parse('{"data":{"__proto__":"x"}}'));
  expect(JSON.stringify(object.data)).toBe('{"__proto__":"x"}');
});

test("any value in any field is refused cleanly, or decodes to something that decodes to itself", () => {
  const names = [...POD.fields.get("spec").struct.fields.keys()];
  const property = fc.property(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 3 }), (name, value) => {
    let first;
    try {
      first = decode(POD, { spec: { [name]: value } }).object;
    } catch (error) {
      return error instanceof DecodeError;
    }
    expect(decode(POD, first)).toEqual({ object: first, unknownFields: [] });
    return true;
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
