import { expect, test } from "vitest";
import { drillFolder } from "../file/drill-folder.fixtures.ts";
import { imagesIn } from "./images.ts";
import { unmatchedRules } from "./unmatched-rules.ts";

const { read } = drillFolder();
const rulesOf = (...matches) => matches.map((match) => ({ match, standIn: {} }));

test("a drill's images are those of every run and step that its file has", () => {
  const text = `
variables: { base: "base:1" }
matrix: { tag: [1, 2] }
manifests: { apiVersion: v1, kind: Pod, metadata: { name: a }, spec: { containers: [{ image: "web:\${tag}" }] } }
steps:
  - { fix: true, patch: { target: pod/a, with: { spec: { initContainers: [{ image: "\${base}" }] } } } }
  - withoutFix: true
    patch: { target: pod/a, with: [{ op: replace, path: /spec/containers/0/image, value: broken }] }
  - apply: { apiVersion: v1, kind: Pod, metadata: { name: b }, spec: { containers: [{ image: later }] } }
expect: [{ restarts: 0 }]
`;
  const all = ["base:1", "broken", "later", "web:1", "web:2"];
  const images = (options) => read(text, options)[0].images.toSorted();
  expect(images({})).toEqual(all);
  expect(images({ withoutFix: true })).toEqual(all);
  expect(images({ set: { tag: 3 } })).toEqual([...all, "web:3"]);
});

test("a label or a ConfigMap's entry named image is no image", () => {
  const operations = [
    { op: "add", path: "/metadata/labels/image", value: "a" },
    { op: "add", path: "/spec/containers/-", value: { image: "b" } },
  ];
  expect(imagesIn([{ data: { image: "c" }, metadata: { labels: { image: "d" } } }, operations])).toEqual([
    "b",
  ]);
});

test.each([
  ["exmaple.com/web", "example.com/web:1", true],
  ["example.com/wbe", "example.com/web:1", true],
  ["example.com/Web", "example.com/web:1", true],
  ["example.com/shop_web", "example.com/shop-web", true],
  ["web", "example.com/shop/web:1", true],
  ["ngnix", "docker.io/library/nginx:1.27", true],
  ["example.com/web:2", "example.com/web:1", true],
  ["example.com/web@sha256:aa", "example.com/web@sha256:bb", true],
  ["localhost:5000/web", "localhost:5001/web", true],
  ["exmaple.com/*", "example.com/web:1", true],
  ["example.com/shpo/*", "example.com/shop/web", true],
  ["*/wbe", "example.com/web", true],
  ["example.com/web:v2*", "example.com/web:v1", true],
  ["example.com/billing", "example.com/web:1", false],
  ["example.com/db", "example.com/web", false],
  ["example.com/shop/service-a", "example.com/shop/service-b", false],
  ["example.com/shard1", "example.com/shard2", false],
  ["other.io/*", "example.com/web", false],
  ["example.com/web-*", "example.com/webhook", false],
  ["*:broken", "example.com/web:1", false],
])("rule %s beside image %s: meant for it is %s", (match, image, meantForNearest) => {
  expect(unmatchedRules(rulesOf(match), [image])).toEqual([{ match, nearest: image, meantForNearest }]);
});

test.each([
  [["shop/web:broken", "shop/web"], { match: "shop/web:broken", meantForNearest: false }],
  [["shop/wbe", "shop/web"], { match: "shop/wbe", meantForNearest: false }],
  [["shop/wbe", "*"], { match: "shop/wbe", meantForNearest: true }],
  [["shop/*", "shop/web"], { match: "shop/web", meantForNearest: true, shadowedBy: "shop/*" }],
  [["shop/web", "shop/*"], { match: "shop/*", meantForNearest: false, shadowedBy: "shop/web" }],
])("of the rules %j, one has no effect", (matches, unmatched) => {
  expect(unmatchedRules(rulesOf(...matches), ["shop/web:1"])).toEqual([
    { ...unmatched, nearest: "shop/web:1" },
  ]);
});

test("the image that a rule was meant for is its nearest, though another is spelt more alike", () => {
  const [{ nearest }] = unmatchedRules(rulesOf("example.com/web"), [
    "example.com/db",
    "registry.io/team/web",
  ]);
  expect(nearest).toBe("registry.io/team/web");
});
