import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Volumes } from "./volumes.ts";

function configVolume() {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-volume-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const volumes = new Volumes(folder, { volumePlugins: [], hasFileOwners: false });
  const put = (texts) => {
    const files = Object.entries(texts).map(([path, text]) => ({
      path,
      content: Buffer.from(text),
      mode: 0o644,
    }));
    volumes.put({ name: "config", files: { files } });
  };
  return { volumes, put, folder: join(folder, "config") };
}

test("an update leaves only the new files and their version", () => {
  const { put, folder } = configVolume();
  put({ a: "1", "b/c": "2" });
  put({ b: "3" });
  expect(readdirSync(folder).sort()).toEqual(["..2", "..data", "b"]);
  expect(readFileSync(join(folder, "b"), "utf8")).toBe("3");
});

test.each(["../x", "/x", "a/../../x", "..data", ""])(
  "the path %j is refused, and nothing is lost",
  (path) => {
    const { put, folder } = configVolume();
    put({ a: "1" });
    expect(() => put({ a: "2", [path]: "" })).toThrow(JSON.stringify(path));
    expect(readFileSync(join(folder, "a"), "utf8")).toBe("1");
    put({ a: "3" });
    expect(readFileSync(join(folder, "a"), "utf8")).toBe("3");
  },
);

test("files are never written into a volume that a pod could write to", () => {
  const { volumes, put } = configVolume();
  volumes.put({ name: "config", files: null });
  expect(() => put({ a: "1" })).toThrow("cannot change its kind");
});
