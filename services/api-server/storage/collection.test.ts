import { expect, test, vi } from "vitest";
import { aPod } from "#kube/objects.fixtures";
import { pods } from "#kube/resources";
import { testCache } from "./collection.fixtures.ts";
import { storedValue } from "./entry.ts";

const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);

test("the server's own value is parsed on first use, and any other at once", () => {
  const collection = testCache().collection(pods.id);
  const value = storedValue(aPod("a"));
  collection.valuesInFlight.set("default/a", value);
  const parse = vi.spyOn(JSON, "parse");
  const entry = collection.read("default/a", Buffer.from(value), 7);
  collection.put(entry, 1);
  expect(parse).not.toHaveBeenCalled();
  parse.mockRestore();
  expect(entry.object).toEqual(JSON.parse(entry.json));
  expect(entry.object).toBe(entry.object);
  expect(() => collection.read("default/a", value.subarray(0, -1), 8)).toThrow(SyntaxError);
});

test.each(["before", "after"])("indexes that are first used %s the changes agree with them", (when) => {
  const cache = testCache();
  const collection = cache.collection(pods.id);
  const on = (nodeName, name, namespace) => aPod(name, { metadata: { namespace }, spec: { nodeName } });
  if (when === "before") collection.objectsIn({ node: "n1" });
  for (const pod of [on(undefined, "a", "x"), on("n1", "b", "x"), on("n1", "c", "y"), on("n1", "a", "x")])
    cache.put(pods, pod);
  cache.remove(pods, on("n1", "b", "x"));
  expect(namesOf(collection.objectsIn({ node: "n1" })).sort()).toEqual(["a", "c"]);
  expect(collection.objectsIn({ namespace: "x" })).toMatchObject([{ spec: { nodeName: "n1" } }]);
  expect(namesOf(collection.objects.list())).toEqual(["a", "c"]);
});
