import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { processStartTimeOf } from "#host/process-identity";
import { ociArchive } from "../../../test/support/images/archives.ts";
import { resolveImage } from "../resolve.ts";
import { load } from "../worker/load.ts";
import { taskContext, versionedImage } from "../worker/worker.fixtures.ts";
import { ImageStore } from "./image-store.ts";
import { holderNameOf } from "./location.ts";

async function storeWith(...images) {
  const context = taskContext();
  const stored = await load(Readable.from([ociArchive(...images)]), { type: "load", label: "" }, context);
  context.store.release();
  const count = (part) => readdirSync(join(context.store.folder, part)).length;
  return { ...context, stored, counts: () => ({ blobs: count("blobs"), roots: count("roots") }) };
}

test("a removed image's files go, except the layers that another image has", async () => {
  const { store, stored, counts } = await storeWith(versionedImage("web"), versionedImage("db", "2"));
  expect(counts()).toEqual({ blobs: 3, roots: 2 });
  store.removeName(stored[0]);
  store.collectGarbage();
  expect(counts()).toEqual({ blobs: 2, roots: 1 });
});

test("a removed image stays, and keeps its name, for the cluster that holds it and no other", async () => {
  const { store, stored, counts } = await storeWith(versionedImage("web"));
  await store.hold(stored[0]);
  store.holdName(stored[0]);
  store.removeName(stored[0]);
  store.collectGarbage();
  expect(counts()).toEqual({ blobs: 2, roots: 1 });
  const typeFor = (holder) =>
    resolveImage("web", {
      images: [],
      unknownImages: "stand-in",
      imageStore: { folder: store.folder, holder },
    }).type;
  expect([typeFor(store.holder), typeFor("1-another")]).toEqual(["oci", "stand-in"]);

  store.release();
  store.collectGarbage();
  expect(counts()).toEqual({ blobs: 0, roots: 0 });
});

test("a dead process's holds count for nothing, and its files go; the user's own files stay", async () => {
  const { store, stored, counts } = await storeWith(versionedImage("web"));
  const dead = join(store.folder, "processes", holderNameOf({ pid: process.pid, birth: "earlier" }));
  mkdirSync(join(dead, "held"), { recursive: true });
  writeFileSync(join(dead, "held", "a.json"), JSON.stringify(stored[0]));
  writeFileSync(join(dead, "collecting"), "");
  writeFileSync(join(store.folder, "blobs", "notes.txt"), "");
  store.removeName(stored[0]);
  store.collectGarbage();
  expect([counts(), existsSync(dead)]).toEqual([{ blobs: 1, roots: 0 }, false]);
});

test("a hold waits for a collector that may not have seen it", async () => {
  const { store, stored } = await storeWith(versionedImage("web"));
  const other = join(
    store.folder,
    "processes",
    holderNameOf({ pid: process.ppid, birth: processStartTimeOf(process.ppid) }),
  );
  mkdirSync(other);
  writeFileSync(join(other, "collecting"), "");
  let waits = 0;
  const sleep = async () => ++waits === 3 && rmSync(join(other, "collecting"));
  await new ImageStore(store.folder, { sleep }).hold(stored[0]);
  expect(waits).toBe(3);
});

test.each([
  ["busybox", "stand-in", [], "oci"],
  ["index.docker.io/library/busybox:latest", "fail", [], "oci"],
  ["busybox:2", "stand-in", [], "shell"],
  ["busybox:2", "pull", [], "oci"],
  ["kubedrill/app:1", "pull", [], "stand-in"],
  ["busybox", "pull", [{ match: "busybox", standIn: {} }], "stand-in"],
  ["web", "stand-in", [{ match: "web", image: "busybox" }], "oci"],
  ["web", "stand-in", [{ match: "web", image: "busybox:2" }], "missing"],
  ["web", "pull", [{ match: "web", image: "busybox:2" }], "oci"],
  ["web", "fail", [{ match: "web", archive: "/web.tar" }], "oci"],
])(
  "with busybox in the store, %s with unknownImages %s and the rules %j is %s",
  async (name, unknownImages, images, type) => {
    const { store } = await storeWith(versionedImage("busybox"));
    expect(resolveImage(name, { images, unknownImages, imageStore: { folder: store.folder } }).type).toBe(
      type,
    );
  },
);
