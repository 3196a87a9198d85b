// Chooses the parts of /usr/local that a mapped program sees. People install there by hand, so it can hold private
// files, and it can be too large to search for them (23 GB on a GitHub runner).
import { lstatSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isWithin, partsOf } from "../files/paths.ts";

export const USR_LOCAL = "/usr/local";

/** The folders whose world-readable files every mapped program sees. Their subfolders are not included. */
const SHARED_FOLDERS = ["bin", "sbin", "lib", "lib64"];

/** The folders that hold parts of many programs. Any other folder of /usr/local belongs to a single program. */
const STANDARD_FOLDERS = [
  ...SHARED_FOLDERS,
  "etc",
  "games",
  "include",
  "libexec",
  "opt",
  "share",
  "src",
  "var",
];

/** The folders in `lib`, `lib64` and `share` that a program reads by default. Node reads no global package by default. */
const IMPLIED_FOLDERS: readonly { readonly program: RegExp; readonly folder: RegExp }[] = [
  { program: /./, folder: /^(fonts|ca-certificates|\w+-linux-(gnu|musl)\w*)$/ },
  { program: /^(python|pypy|uwsgi)[\d.]*t?$/, folder: /^(python|pypy)[\d.]*t?$/ },
  { program: /^ruby[\d.]*$/, folder: /^((site_)?ruby|gems)$/ },
  { program: /^perl[\d.]*$/, folder: /^(site_)?perl5?$/ },
  { program: /^php(-fpm)?[\d.]*$/, folder: /^php$/ },
  { program: /^lua(jit)?[\d.]*$/, folder: /^lua$/ },
  { program: /^R(script)?$/, folder: /^R$/ },
];

/** Whether every user may read the path, and enter it if it is a folder. */
function isWorldReadable(path: string): boolean {
  try {
    const stats = statSync(path);
    const needed = stats.isDirectory() ? 0o005 : 0o004;
    return (stats.mode & needed) === needed;
  } catch {
    return false;
  }
}

/**
 * The paths of /usr/local to hide from a mapped program. Finding them lists at most five folders, and none below
 * those.
 */
export function unsharedIn(root = USR_LOCAL): string[] {
  if (!lstatSync(root, { throwIfNoEntry: false })?.isDirectory()) return [];
  if (!isWorldReadable(root)) return [root];
  return readdirSync(root, { withFileTypes: true }).flatMap((top) => {
    const folder = join(root, top.name);
    if (top.isSymbolicLink()) return [];
    if (!SHARED_FOLDERS.includes(top.name) || !top.isDirectory() || !isWorldReadable(folder)) return [folder];
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isSymbolicLink() || (!entry.isDirectory() && isWorldReadable(path)) ? [] : [path];
    });
  });
}

/** The folders that programs of these names read without naming them, such as Python's packages. */
export function impliedFoldersFor(programs: readonly string[], root = USR_LOCAL): string[] {
  const implied = IMPLIED_FOLDERS.filter(({ program }) => programs.some((name) => program.test(name)));
  return ["lib", "lib64", "share"]
    .map((top) => join(root, top))
    .filter((top) => isWorldReadable(root) && isWorldReadable(top) && lstatSync(top).isDirectory())
    .flatMap((top) =>
      readdirSync(top)
        .filter((name) => implied.some(({ folder }) => folder.test(name)))
        .map((name) => join(top, name)),
    )
    .filter(isWorldReadable);
}

/**
 * The parts of /usr/local that belong with one of its files: the folder that the file was installed in, such as
 * `go` or `lib/erlang`, and for a program the folders named after it, such as `etc/php`. Home folders, which some
 * sites keep there, are left out.
 */
export function localPartsFor(file: string, root = USR_LOCAL, home = homedir()): string[] {
  const overlapsHome = (part: string): boolean => isWithin(home, part) || isWithin(part, home);
  return candidatesFor(file, root).filter((part) => !(isWithin(home, root) && overlapsHome(part)));
}

function candidatesFor(file: string, root: string): string[] {
  if (!isWithin(file, root)) return [];
  const [top, entry] = partsOf(relative(root, file));
  if (top === undefined) return [];
  if (!STANDARD_FOLDERS.includes(top)) return [join(root, top)].filter(isWorldReadable);
  if (entry === undefined) return [];
  const names = top.endsWith("bin") ? [entry, entry.replace(/[-\d.].*/, "")].filter(Boolean) : [];
  const namesakes = ["etc", "lib", "libexec", "share"].flatMap((folder) =>
    names.map((name) => [folder, name] as const),
  );
  return [[top, entry] as const, ...namesakes]
    .filter(
      ([folder, name]) => isWorldReadable(join(root, folder)) && isWorldReadable(join(root, folder, name)),
    )
    .map((parts) => join(root, ...parts));
}
