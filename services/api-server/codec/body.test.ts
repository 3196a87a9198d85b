import fc from "fast-check";
import protobuf from "protobufjs/minimal.js";
import { expect, test } from "vitest";
import { parseBody } from "./body.ts";

const [YAML, PROTOBUF] = ["application/yaml", "application/vnd.kubernetes.protobuf"];

/** Encodes a protobuf message from pairs of field number and value. A list of pairs is a nested message. */
function message(...fields) {
  const writer = protobuf.Writer.create();
  for (const [number, value] of fields) {
    if (typeof value === "number") writer.uint32(number << 3).int64(value);
    else
      writer.uint32((number << 3) | 2).bytes(Array.isArray(value) ? message(...value) : Buffer.from(value));
  }
  return writer.finish();
}

// prettier-ignore
const POD = Buffer.concat([Buffer.from("k8s\0"), message(
  [1, [[1, "v1"], [2, "Pod"]]],
  [2, [
    [1, [[1, "web"], [8, []], [11, [[1, "app"], [2, "shop"]]], [9, [[1, 60]]]]],
    [2, [[25, -5], [2, [
      [1, "app"], [3, "sh"], [3, "-c"],
      [8, [[1, [[1, "cpu"], [2, [[1, "250m"]]]]]]],
      [11, [[1, [[2, [[2, [[1, 1], [3, "http"]]]]]]], [4, 7]]],
      [999, "from a newer client"],
    ]]]],
  ]],
)]);

test("reads protobuf: maps, lists, times, quantities and inlined messages", async () => {
  expect((await parseBody(POD, PROTOBUF)).value).toEqual({
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: "web",
      creationTimestamp: null,
      deletionTimestamp: "1970-01-01T00:01:00.000000000Z",
      labels: { app: "shop" },
    },
    spec: {
      priority: -5,
      containers: [
        {
          name: "app",
          command: ["sh", "-c"],
          resources: { limits: { cpu: "250m" } },
          readinessProbe: { httpGet: { port: "http" }, periodSeconds: 7 },
        },
      ],
    },
  });
});

test("damaged protobuf parses or gets a 400", async () => {
  const damage = fc.array(fc.tuple(fc.nat(POD.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(damage, async (changes) => {
    const bytes = Buffer.from(POD);
    for (const [index, value] of changes) bytes[index] = value;
    await parseBody(bytes, PROTOBUF).catch((error) => expect(error.code).toBe(400));
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test("reads YAML 1.1 into JSON's types", async () => {
  const text = "a: yes\nb: 2020-01-01\nc: 1:30\nd: 0644\nbase: &x {k: 1}\ne: {<<: *x}";
  expect((await parseBody(Buffer.from(text), YAML)).value).toEqual({
    a: true,
    b: "2020-01-01",
    c: "1:30",
    d: 420,
    base: { k: 1 },
    e: { k: 1 },
  });
});

const aliasBomb = Array.from({ length: 9 }, (_, i) => `a${i + 1}: &a${i + 1} [${`*a${i},`.repeat(9)}]`);

test.each([
  ["deep JSON", "[".repeat(50_000) + "]".repeat(50_000), "application/json", 400],
  [
    "deep JSON under a key that is then repeated",
    `{"a":${"[".repeat(50_000)}${"]".repeat(50_000)},"a":1}`,
    "",
    400,
  ],
  ["deep YAML", "[".repeat(300) + "]".repeat(300), YAML, 400],
  ["a YAML alias bomb", ["a0: &a0 x", ...aliasBomb].join("\n"), YAML, 400],
  ["endless YAML nesting", "- ".repeat(1_400_000), YAML, 400],
  ["a flood of values", `[${"0,".repeat(150_000)}0]`, "application/json", 400],
  ["a YAML cycle", "a: &a [*a]", YAML, 400],
  ["broken JSON", "{", "", 400],
  ["an unknown format", "x", "text/plain", 415],
  ["a body over 3 MiB", " ".repeat(3 * 2 ** 20 + 1), "application/json", 413],
])("refuses %s", async (_name, text, mediaType, code) => {
  await expect(parseBody(Buffer.from(text), mediaType)).rejects.toMatchObject({ code });
});
