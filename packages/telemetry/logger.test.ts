import { spawnSync } from "node:child_process";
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

test("a batching logger's lines are written when its callback ends, and when the process exits", () => {
  const run = (ending) => {
    const script = `import { createBatchingLogger } from "${new URL("logger.ts", import.meta.url)}";
      const log = createBatchingLogger("test");
      process.on("exit", () => log.info("exiting"));
      setImmediate(() => (log.info("one"), log.info("two")));
      setImmediate(() => (log.info("three"), ${ending}));`;
    const { stdout } = spawnSync(process.execPath, ["--import=tsx", "--input-type=module", "-e", script]);
    return String(stdout)
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).msg);
  };
  expect(run("process.exit()")).toEqual(["one", "two", "three", "exiting"]);
  expect(run('process.kill(process.pid, "SIGKILL")')).toEqual(["one", "two"]);
});
