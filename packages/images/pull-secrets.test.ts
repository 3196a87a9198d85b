import { expect, test } from "vitest";
import { passwordsFor } from "./pull-secrets.ts";

const base64 = (value) =>
  Buffer.from(typeof value === "string" ? value : JSON.stringify(value)).toString("base64");
const authsOf = (keys) => Object.fromEntries(keys.map((key) => [key, { username: key, password: "p" }]));
const secretFor = (...keys) => ({
  type: "kubernetes.io/dockerconfigjson",
  data: { ".dockerconfigjson": base64({ auths: authsOf(keys) }) },
});

test.each([
  ["https://index.docker.io/v1/", "nginx", true],
  ["docker.io", "shop/web:1", true],
  ["docker.io", "ghcr.io/shop/web", false],
  ["https://ghcr.io", "ghcr.io/shop/web", true],
  ["ghcr.io/shop", "ghcr.io/shop/web", true],
  ["ghcr.io/other", "ghcr.io/shop/web", false],
  ["ghcr.io", "ghcr.io.example.com/web", false],
  ["*.example.com", "eu.example.com/web", true],
  ["*.example.com", "a.eu.example.com/web", false],
  ["example.com", "example.com:5000/web", false],
  ["example.com:5000/v2/", "example.com:5000/web", true],
])("the key %s fits %s: %s", (key, image, fits) => {
  expect(passwordsFor(image, [secretFor(key)])).toHaveLength(fits ? 1 : 0);
});

test("the most specific key is tried first, whichever Secret has it", () => {
  const passwords = passwordsFor("a.io/shop/web", [secretFor("*.io", "a.io"), secretFor("a.io/shop")]);
  expect(passwords.map(({ username }) => username)).toEqual(["a.io/shop", "a.io", "*.io"]);
});

test("the older type counts, and a Secret of another type or with other content does not", () => {
  const old = {
    type: "kubernetes.io/dockercfg",
    data: { ".dockercfg": base64({ "a.io": { auth: base64("me:p:w") } }) },
  };
  const broken = { ...secretFor(), data: { ".dockerconfigjson": base64("{") } };
  const secrets = [{ ...secretFor("a.io"), type: "Opaque" }, broken, old];
  expect(passwordsFor("a.io/web", secrets)).toEqual([{ username: "me", password: "p:w" }]);
});
