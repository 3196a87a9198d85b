import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "#base/errors";
import { packageFile } from "#host/package-files";
import { suggestion } from "#input/validate";

const DRILL_FILE = /\.drill\.ya?ml$/i;

const drillsInFolder = (folder: string): string[] =>
  readdirSync(folder)
    .filter((name) => DRILL_FILE.test(name))
    .sort()
    .map((name) => join(folder, name));

/** The files of the drills that come with kubedrill, by drill name. */
export function libraryDrills(): Map<string, string> {
  const folder = packageFile("drills");
  return new Map(
    drillsInFolder(folder).map((file) => [file.slice(folder.length + 1).replace(DRILL_FILE, ""), file]),
  );
}

/** The drill files that a path stands for. The path is a file, a folder of drills, or the name of a library drill. */
export function drillFilesAt(path: string): string[] {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    const files = drillsInFolder(path);
    if (files.length === 0) throw new UserError(`${path} holds no .drill.yaml file`);
    return files;
  }
  if (existsSync(path) || !/^[\w-]+$/.test(path)) return [path];
  const file = libraryDrills().get(path);
  if (file) return [file];
  const advice = suggestion(path, [...libraryDrills().keys()], "; see `kubedrill run --list`");
  throw new UserError(`there is no file or library drill named ${path}${advice}`);
}
