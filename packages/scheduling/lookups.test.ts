import { expect, test } from "vitest";
import { ObjectCache } from "#component/object-cache";
import { controlledBy, keyOf } from "#kube/meta";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { replicaSets, services } from "#kube/resources";
import { lookupsFrom } from "./lookups.ts";

test("a pod's siblings are those of its controller and of every Service that selects it", () => {
  const owner = storedObject(replicaSets, "web", { spec: { selector: { matchLabels: { hash: "1" } } } });
  const service = (name, selector, metadata) =>
    storedObject(services, name, { metadata, spec: { selector } });
  const objects = [
    owner,
    service("selects", { app: "web" }),
    service("half-matches", { app: "web", tier: "back" }),
    service("elsewhere", { tier: "front" }, { namespace: "other" }),
    service("no-selector"),
  ];
  const of = ({ kind }) => {
    const cache = new ObjectCache();
    for (const object of objects) if (object.kind === kind) cache.put(keyOf(object), object);
    return cache;
  };
  const metadata = {
    labels: { app: "web", tier: "front", hash: "1" },
    ownerReferences: [controlledBy(owner)],
  };
  expect(lookupsFrom({ of }).siblingSelector(aPod("p", { metadata }))).toEqual({
    matchLabels: { app: "web", hash: "1" },
  });
});
