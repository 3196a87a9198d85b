import { expect, test } from "vitest";
import { parseLog } from "./log-lines.ts";
import { printable, shellWord } from "./terminal.ts";

test("a terminal is shown escape codes instead of obeying them", () => {
  expect(printable("a\x1b[2Jb\r\u202e\n\té")).toBe("a\\u001b[2Jb\\u000d\\u202e\n\té");
});

test("a path survives being pasted into a shell", () => {
  expect(["/a/b", "/it's $x"].map(shellWord)).toEqual(["/a/b", `'/it'\\''s $x'`]);
});

test("a log message cannot forge a line, and a crash's text keeps its place", () => {
  const record = {
    level: 40,
    time: 61_000,
    component: "hpa/1",
    msg: "a\nb",
    key: "x",
    err: { message: "no" },
  };
  expect(parseLog("hpa/1", `${JSON.stringify(record)}\nKilled\n`, "text")).toEqual([
    { epochMs: 61_000, text: '00:01:01.000 warn  hpa/1 a\\nb key="x" error="no"' },
    { epochMs: 61_000, text: "hpa/1 Killed" },
  ]);
});
