import { expect, test } from "vitest";
import { sharedBuiltInsOf } from "./stand-in-image.ts";

test("an image gets the built-in modules that Debian's Node.js keeps in files", () => {
  const defines = [
    "NODE_OPENSSL_CONF_NAME=nodejs_conf",
    "NODE_SHARED_BUILTIN_UNDICI_UNDICI_PATH=/usr/share/nodejs/undici/undici-fetch.js",
  ];
  expect(sharedBuiltInsOf(defines)).toEqual(["/usr/share/nodejs/undici/undici-fetch.js"]);
});
