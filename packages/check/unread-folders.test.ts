import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { drillFolder } from "#drill/file/drill-folder.fixtures";
import { unreadFolderWarnings } from "./unread-folders.ts";

const { folder, write } = drillFolder();

test("check warns of the subfolders that hold manifests, and that nobody named", () => {
  for (const name of ["db/backup", "named", "settings", "out/check", ".git"]) {
    mkdirSync(join(folder, name), { recursive: true });
    write(`${name}/a.yaml`, name === "settings" ? "colour: red" : "{ apiVersion: v1, kind: Service }");
  }
  expect(unreadFolderWarnings([folder, join(folder, "named"), "-"], join(folder, "out"))).toEqual([
    expect.stringContaining(`The manifests in ${join(folder, "db/backup")} were not checked`),
  ]);
});
