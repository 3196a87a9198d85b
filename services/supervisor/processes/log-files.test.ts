import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { crashMessageIn, rotateIfFull } from "./log-files.ts";

const folder = mkdtempSync(join(tmpdir(), "logs-"));
const file = join(folder, "a.log");
afterAll(() => rmSync(folder, { recursive: true }));

test("only a full log is moved aside", async () => {
  writeFileSync(file, "12345");
  await rotateIfFull(file, 5);
  expect(readFileSync(file, "utf8")).toBe("12345");
  await rotateIfFull(file, 4);
  expect([file, `${file}.1`].map((path) => readFileSync(path, "utf8"))).toEqual(["", "12345"]);
});

test("a crash is never explained by an earlier instance's error", () => {
  const earlier = "TypeError: old\n    at main\n";
  writeFileSync(file, `${earlier}{"msg":"ready"}\n`);
  expect([0, earlier.length].map((from) => crashMessageIn(file, from))).toEqual([" (TypeError: old)", ""]);
});

test("a crash is never explained by the middle of a long log entry", () => {
  const stack = "Error.fromStatus".padEnd(4096 - '"}\n'.length);
  writeFileSync(file, `{"msg":"pass failed","stack":"at Api${stack}"}\n`);
  expect(crashMessageIn(file, 0)).toBe("");
});
