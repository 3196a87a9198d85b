import { PassThrough } from "node:stream";
import { expect, test, vi } from "vitest";
import { systemClock } from "#base/system-clock";
import { execSync } from "./exec-sync.ts";

test("output that never ends stays open for a hook's children, and is closed with the container", async () => {
  const reader = new PassThrough();
  const node = {
    clock: systemClock(),
    pipes: { open: () => Promise.resolve({ reader, childEnd: { close() {} } }) },
    images: { of: () => ({ planExec: () => ({ type: "run", argv: ["true"] }) }) },
    allowsManifestCommands: true,
  };
  const program = {
    checkExecutable() {},
    exec: () => Promise.resolve({ exitCode: Promise.resolve(0) }),
  };
  let end;
  const ended = new Promise((resolve) => (end = resolve));
  const container = {
    spec: {},
    running: { program, processes: { add() {}, addLeader() {} } },
    ended: () => ended,
  };

  expect(await execSync(node, container, {}, new AbortController().signal)).toMatchObject({ exitCode: 0 });
  expect(reader.destroyed).toBe(false);
  end();
  await vi.waitFor(() => expect(reader.destroyed).toBe(true));
});
