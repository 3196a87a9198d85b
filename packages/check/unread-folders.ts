// Like kubectl, `check` reads no subfolder. A pass must not seem to cover the manifests there.
import { dirname, resolve, sep } from "node:path";
import { UserError } from "#base/errors";
import { someOf } from "#base/words";
import { filesBeneath } from "#drill/manifests/sources";
import { readTextFile } from "#input/text-file";

function holdsObject(file: string): boolean {
  try {
    const text = readTextFile(file);
    return /\bapiVersion"?:/.test(text) && /\bkind"?:/.test(text);
  } catch (error) {
    // A file that is unreadable or too large was not named, and so is no error.
    if (error instanceof UserError) return false;
    throw error;
  }
}

/** `paths` are the inputs, and `out` is the folder of reports. */
export function unreadFolderWarnings(paths: readonly string[], out: string | undefined): string[] {
  const named = new Set(paths.map((path) => resolve(path)));
  const isReport = (file: string): boolean =>
    out !== undefined && resolve(file).startsWith(resolve(out, "check") + sep);
  const unread = paths
    .flatMap(filesBeneath)
    .filter((file) => !named.has(resolve(file)) && !named.has(resolve(dirname(file))) && !isReport(file))
    .filter(holdsObject);
  const folders = [...new Set(unread.map(dirname))].sort();
  return folders.length > 0
    ? [
        `The manifests in ${someOf(folders, 8)} were not checked, as subfolders are not read. Name each one to include it.`,
      ]
    : [];
}
