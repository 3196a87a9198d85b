import { existsSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "#base/system-clock";
import { testFolder } from "../../../test/support/folders.ts";
import { fileSystemIn, ImageStore } from "../store/image-store.ts";
import { unpack } from "./unpack.ts";

/** The context of a task that runs in this process, on a new store. Its waits are recorded, and take no time. */
export function taskContext(folder = testFolder()) {
  const [remarks, waits, ids] = [[], [], { kind: "one" }];
  const store = new ImageStore(folder, systemClock());
  const context = {
    clock: { now: () => systemClock().now(), sleep: async ({ ms }) => void waits.push(ms / 1000) },
    store,
    ids,
    remarks,
    waits,
    remark: (text) => remarks.push(text),
    progress: () => {},
    async complete(image) {
      if (!existsSync(store.rootPath(image, ids))) await unpack(image, context);
      store.setName(image);
    },
    pathIn: (image, path) => join(fileSystemIn(store.rootPath(image, ids)), path),
  };
  return context;
}

/** An image whose file /version holds this text. */
export const versionedImage = (name, version = "1", more = {}) => ({
  name,
  layers: [[{ path: "base", content: "0123456789".repeat(500) }], [{ path: "version", content: version }]],
  config: { Cmd: ["serve"] },
  ...more,
});
