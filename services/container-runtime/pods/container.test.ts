import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ContainerSpec } from "#proto/node";
import { Container } from "./container.ts";

test("a container whose pipes cannot be opened closes its log, since each retry makes another", async () => {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-container-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const node = { ...testDeps(), pipes: { open: () => Promise.reject(new Error("no pipe")) } };
  const container = new Container(node, "id", new ContainerSpec(), "image", folder);
  await expect(container.start(undefined, {})).rejects.toThrow("no pipe");
  expect(container.log.isClosed).toBe(true);
});
