import { expect, test } from "vitest";
import { matchesImage, parseImageName } from "./image-name.ts";
import { resolveImage } from "./resolve.ts";

const DIGEST = `sha256:${"a".repeat(64)}`;

test.each([
  ["nginx", "docker.io/library/nginx", ":latest"],
  ["shop/web:2", "docker.io/shop/web", ":2"],
  ["localhost/web", "localhost/web", ":latest"],
  ["localhost:5000/web", "localhost:5000/web", ":latest"],
  [`example.com:443/a/b:1@${DIGEST}`, "example.com:443/a/b", `:1@${DIGEST}`],
  [`busybox@${DIGEST}`, "docker.io/library/busybox", `@${DIGEST}`],
])("reads the name %s", (name, repository, version) => {
  expect(parseImageName(name)).toEqual({ repository, version });
});

test.each([
  ["nginx", "docker.io/library/nginx:1.27", true],
  ["docker.io/nginx", "nginx", true],
  ["index.docker.io/shop/*", "index.docker.io/shop/web", true],
  ["nginx:latest", "nginx", true],
  ["nginx:1.27", `nginx:1.27@${DIGEST}`, true],
  [`nginx@${DIGEST}`, `nginx:1.27@${DIGEST}`, true],
  ["example.com/*", "example.com/shop/web:2", true],
  ["*/web:v*-rc*", "example.com/web:v2-rc1", true],
  ["nginx:1.27", "nginx:1.28", false],
  ["nginx", "example.com/nginx", false],
  ["nginx", "nginx-exporter", false],
  ["a.c/*", "abc/web", false],
  ["web*web", "web", false],
])("pattern %s on %s: %s", (pattern, image, matches) => {
  expect(matchesImage(pattern, parseImageName(image))).toBe(matches);
});

test("a store that is no folder has no images", () => {
  const settings = { images: [], unknownImages: "stand-in", imageStore: { folder: "/dev/null" } };
  expect(resolveImage(`web@${DIGEST}`, settings).type).toBe("stand-in");
});

const images = [
  { match: "shop/web:broken", missing: true },
  { match: "shop/web", command: ["node", "web.js"] },
  { match: "alpine:3.1", standIn: { latency: "1s" } },
  { match: "kubedrill/*", missing: true },
];

test.each([
  ["shop/web:broken", "stand-in", "missing"],
  ["shop/web:2", "fail", "mapped"],
  ["alpine:3.1", "fail", "stand-in"],
  ["alpine:3.2", "fail", "shell"],
  [`mirror.example.com/library/busybox:1@${DIGEST}`, "fail", "shell"],
  ["registry.k8s.io/e2e-test-images/agnhost:2.40", "fail", "bundled"],
  ["redis:alpine", "stand-in", "stand-in"],
  ["redis:alpine", "fail", "missing"],
  ["constructor", "fail", "missing"],
  ["kubedrill/app:7", "fail", "stand-in"],
  ["kubedrill/other", "stand-in", "missing"],
])("%s with unknownImages %s is %s", (image, unknownImages, type) => {
  expect(resolveImage(image, { images, unknownImages }).type).toBe(type);
});
