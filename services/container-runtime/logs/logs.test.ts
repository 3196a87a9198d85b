import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ContainerLog } from "./container-log.ts";
import { readLog } from "./read-log.ts";

/** A log whose writes come one a second, from the epoch on. */
function logOf(writes, rotateBytes?) {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-log-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  let epochMs = 0;
  const deps = { ...testDeps(), clock: { now: () => ({ epochMs }) } };
  const log = new ContainerLog(deps, join(folder, "log"), rotateBytes);
  const write = (text) => {
    log.write(Buffer.from(text));
    epochMs += 1000;
  };
  writes.forEach(write);
  return { log, write, folder };
}

async function read(log, options) {
  let text = "";
  for await (const chunk of readLog(log, options, new AbortController().signal)) text += chunk;
  return text;
}

const at = (second) => `1970-01-01T00:00:0${second}.000000000Z `;
const LONG = "x".repeat(20_000);

test.each([
  { name: "everything", options: {}, want: "a\n\nb\ncd\ne" },
  { name: "no lines", options: { tailLines: 0 }, want: "" },
  { name: "a last line with no end", options: { tailLines: 1 }, want: "e" },
  { name: "a tail with an empty line", options: { tailLines: 4 }, want: "\nb\ncd\ne" },
  { name: "a tail longer than the log", options: { tailLines: 99 }, want: "a\n\nb\ncd\ne" },
  { name: "since a time", options: { sinceMs: 1000 }, want: "cd\ne" },
  { name: "up to a size", options: { limitBytes: 4, follow: true }, want: "a\n\nb" },
  {
    name: "with times",
    options: { timestamps: true, tailLines: 3 },
    want: `${at(0)}b\n${at(1)}cd\n${at(2)}e`,
  },
])("reads $name", async ({ options, want }) => {
  const { log } = logOf(["a\n\nb\nc", "d\ne"]);
  log.close();
  expect(await read(log, options)).toBe(want);
});

test("a line stored in parts is still one line", async () => {
  const { log } = logOf(["a\n", LONG, "y\n"]);
  log.close();
  expect(await read(log, { tailLines: 1, timestamps: true })).toBe(`${at(1)}${LONG}y\n`);
});

test("rotation keeps two files, and a follower goes on across it", async () => {
  const { log, write, folder } = logOf(["1\n", "2\n", "3\n"], 1);
  expect(readdirSync(folder)).toHaveLength(2);
  const followed = read(log, { follow: true });
  write("4\n");
  write("5\n");
  log.close();
  expect(await followed).toBe("2\n3\n4\n5\n");
});
