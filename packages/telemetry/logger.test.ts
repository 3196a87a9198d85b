import { expect, test } from "vitest";
import { createLogger } from "./logger.ts";

test("a full disk costs lines and throws nothing, and the log counts them once there is room", () => {
  let [text, room] = ["", Infinity];
  const log = createLogger("store", (bytes) => {
    if (room === 0) throw Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
    const taken = bytes.subarray(0, Math.min(room, 30));
    [text, room] = [text + taken.toString(), room - taken.length];
    return taken.length;
  });

  log.warn("before");
  room = 9;
  for (const message of ["cut short", "lost", "lost too"]) log.warn(message);
  room = Infinity;
  log.warn("after");
  log.warn("later");

  const [before, cutShort, ...rest] = text.trimEnd().split("\n");
  expect(cutShort).toBe('{"level":');
  expect([before, ...rest].map((line) => JSON.parse(line))).toMatchObject([
    { msg: "before" },
    { component: "store", lines: 3, reason: "no space left on device" },
    { msg: "after" },
    { msg: "later" },
  ]);
});
