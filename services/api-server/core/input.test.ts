// The expected messages are those that kube-apiserver 1.34.3 gave for the same bodies.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseBody } from "../codec/body.ts";
import { customStruct, structOfKind } from "../codec/struct.ts";
import { readInput } from "./input.ts";

const [JSON_TYPE, YAML] = ["application/json", "application/yaml"];
const builtIn = (kind) => ({ apiVersion: "v1", kind, struct: structOfKind("v1", kind) });
const [CONFIG_MAP, POD] = [builtIn("ConfigMap"), builtIn("Pod")];
const integer = { type: "integer" };
const WIDGET = {
  apiVersion: "example.com/v1",
  kind: "Widget",
  struct: customStruct("Widget", { properties: { spec: { properties: { a: integer, b: integer } } } }),
};

/** Decodes a body. `patched` is what a patch would have made of the stored object. */
async function read(
  fieldValidation,
  { text, mediaType = JSON_TYPE, type = CONFIG_MAP, patched = undefined },
) {
  const { value, repeats } = await parseBody(Buffer.from(text), mediaType);
  const warnings = [];
  const patchType = mediaType.includes("patch") ? mediaType : undefined;
  const request = { body: value, repeats, patchType, fieldValidation, warn: (text) => warnings.push(text) };
  return { object: readInput(request, type, patched ?? value), warnings };
}

const inYaml = (...lines) => ["yaml: unmarshal errors:", ...lines].join("\n  ");
const alreadySet = (line, key) => `line ${line}: key "${key}" already set in map`;

describe.each([
  {
    name: "JSON, among unknown fields",
    text: '{"u1":1,"metadata":{"name":"d","name":"e"},"data":{"a":"1","a":"2","a":"3"},"u2":{"x":1,"x":2},"u2":2}',
    warnings: [
      'unknown field "u1"',
      'duplicate field "metadata.name"',
      'duplicate field "data.a"',
      'unknown field "u2"',
    ],
    kept: { data: { a: "3" } },
  },
  {
    name: "JSON, where both of two maps count",
    text: '{"data":{"a":"1"},"data":{"b":"2"}}',
    warnings: ['duplicate field "data"'],
    kept: { data: { a: "1", b: "2" } },
  },
  {
    name: "JSON, in a list and spelt with an escape",
    text: String.raw`{"spec":{"containers":[{"name":"a","image":"x","im\u0061ge":"y"}]}}`,
    type: POD,
    warnings: ['duplicate field "spec.containers[0].image"'],
    kept: { spec: { containers: [expect.objectContaining({ image: "y" })] } },
  },
  {
    name: "a custom resource, where the last of two maps counts",
    text: '{"spec":{"b":1},"spec":{"u":1,"a":1,"a":2}}',
    type: WIDGET,
    warnings: ['duplicate field "spec"', 'duplicate field "spec.a"', 'unknown field "spec.u"'],
    kept: { spec: { a: 2 } },
  },
  {
    name: "YAML",
    text: 'metadata:\n  name: d\ndata:\n  a: "1"\n  a: "2"\n  b: x\n  b:\n    y1\nu: 1\n',
    mediaType: YAML,
    warnings: [alreadySet(5, "a"), alreadySet(8, "b"), 'unknown field "u"'],
    refusal: `strict decoding error: ${inYaml(alreadySet(5, "a"), alreadySet(8, "b"))}, unknown field "u"`,
    kept: { data: { a: "2", b: "y1" } },
  },
  {
    name: "YAML, over a key that was merged in",
    text: "metadata:\n  name: d\n  labels: &l\n    a: x\ndata:\n  <<: *l\n  a: z\n",
    mediaType: YAML,
    warnings: [alreadySet(7, "a")],
    refusal: `strict decoding error: ${inYaml(alreadySet(7, "a"))}`,
    kept: { data: { a: "z" } },
  },
  {
    name: "an apply patch, which is YAML even when it is JSON",
    text: '{"metadata":{"name":"d"},\n"data":{"a":"1","a":"2"}}',
    mediaType: "application/apply-patch+yaml",
    warnings: [alreadySet(2, "a")],
    refusal: `error strict decoding YAML: error converting YAML to JSON: ${inYaml(alreadySet(2, "a"))}`,
    kept: { data: { a: "2" } },
  },
  ...["merge", "strategic-merge"].map((patch) => ({
    name: `a ${patch} patch`,
    text: '{"u":1,"data":{"a":"1","a":"2"}}',
    mediaType: `application/${patch}-patch+json`,
    code: 422,
    warnings: ['duplicate field "data.a"', 'unknown field "u"'],
    kept: { data: { a: "2" } },
  })),
  {
    name: "a JSON patch",
    text: '[{"op":"add","path":"/data/a","path":"/data/b","value":"1","foo":1}]',
    mediaType: "application/json-patch+json",
    patched: { data: { b: "1" } },
    code: 422,
    warnings: ['json patch duplicate field "[0].path"', 'json patch unknown field "[0].foo"'],
    kept: { data: { b: "1" } },
  },
])("a repeated key in $name", (body) => {
  const { warnings, kept, code = 400, refusal = `strict decoding error: ${warnings.join(", ")}` } = body;

  test("is refused when strict", async () => {
    const error = await read("Strict", body).catch((error) => error);
    expect([error.code, error.message.slice(-refusal.length)]).toEqual([code, refusal]);
  });

  test.each([
    ["Warn", warnings],
    [undefined, warnings],
    ["Ignore", []],
  ])("is accepted with %s", async (mode, expected) => {
    expect(await read(mode, body)).toEqual({ object: expect.objectContaining(kept), warnings: expected });
  });
});

test("whatever its strings hold, JSON has a repeated key only if one was added", async () => {
  const text = fc.string({ unit: fc.constantFrom('"', "\\", ":", "{", "}", ",", " ", "a", "1") });
  const property = fc.asyncProperty(fc.dictionary(text, text, { minKeys: 1 }), async (data) => {
    const json = JSON.stringify(data, null, 1);
    expect((await read("Warn", { text: `{"data":${json}}` })).warnings).toEqual([]);

    const [key] = Object.keys(data);
    const { object, warnings } = await read("Warn", {
      text: `{"data":{${JSON.stringify(key)}:"x",${json.slice(1)}}`,
    });
    expect(warnings).toEqual([`duplicate field ${JSON.stringify(`data.${key}`)}`]);
    expect(object.data).toEqual({ ...data });
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
