import { expect, test } from "vitest";
import { folderCycles } from "./folder-cycles.ts";

test.each([
  ["folders that import one way", ["s/main.ts s/a/x.ts", "s/a/x.ts s/b/y.ts", "s/b/y.ts s/types.ts"], []],
  ["two folders that import each other", ["s/a/x.ts s/b/y.ts", "s/b/z.ts s/a/w.ts"], ["s/a/", "s/b/"]],
  ["a cycle through a subfolder", ["s/a/x.ts s/b/y.ts", "s/b/y.ts s/a/deep/w.ts"], ["s/a/", "s/b/"]],
  ["a cycle through a file beside the folder", ["s/a/x.ts s/hub.ts", "s/hub.ts s/a/y.ts"], ["s/a/"]],
  ["packages", ["p/a/x.ts p/b/x.ts", "p/b/y.ts p/c/x.ts", "p/c/y.ts p/a/y.ts"], ["p/a/", "p/b/", "p/c/"]],
])("%s", (_name, imports, folders) => {
  expect([...folderCycles(imports.map((line) => line.split(" "))).keys()]).toEqual(folders);
});
