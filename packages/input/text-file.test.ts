import { expect, test } from "vitest";
import { decodeText } from "./text-file.ts";

const marked = "\ufeff負荷: é\r\n";

test.each([
  ["UTF-8", Buffer.from(marked.slice(1))],
  ["UTF-8 with a byte order mark", Buffer.from(marked)],
  ["UTF-16LE with one", Buffer.from(marked, "utf16le")],
  ["UTF-16BE with one", Buffer.from(marked, "utf16le").swap16()],
])("%s is read", (_, bytes) => {
  expect(decodeText(bytes)).toBe("負荷: é\n");
});

test.each([
  ["Latin-1", Buffer.from("café", "latin1")],
  ["Latin-1 that begins with half of a byte order mark", Buffer.from("ÿa", "latin1")],
  ["UTF-16 with no mark", Buffer.from("café", "utf16le")],
])("%s is refused, and not guessed at", (_, bytes) => {
  expect(() => decodeText(bytes)).toThrow("save it as UTF-8");
});
