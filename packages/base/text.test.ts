import { expect, test } from "vitest";
import { shellWord } from "./shell-word.ts";
import { printable } from "./text.ts";

test("a terminal is shown escape codes instead of obeying them", () => {
  expect(printable("a\x1b[2Jb\r\u202e\n\té")).toBe("a\\u001b[2Jb\\u000d\\u202e\n\té");
});

test("a path survives being pasted into a shell", () => {
  expect(["/a/b", "/it's $x"].map(shellWord)).toEqual(["/a/b", `'/it'\\''s $x'`]);
});
