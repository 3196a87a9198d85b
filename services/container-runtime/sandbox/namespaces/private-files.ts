// Finds the system's files that are not world-readable, so that they can be hidden. A container has the file
// permissions of the user who started the cluster, including that user's groups.
import { lstatSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { runTool, shell } from "../../processes/tools.ts";

// `find` exits with 1 for a folder that it may not enter, but still lists that folder.
const FIND = `find "$@" -path "$skip" -prune -o ! -type l \\( ! -perm -o=r -o -type d ! -perm -o=x \\) -prune -print0 2>/dev/null || [ $? = 1 ]`;

const FIND_ONCE = `list=$1 skip=$2; shift 2
  exec 9>"$list.lock"; flock 9
  [ -e "$list" ] || { { ${FIND}; } >"$list.new"; mv "$list.new" "$list"; }
  cat "$list"`;

const pathsIn = (output: string): string[] => output.split("\0").filter(Boolean);

export const findPrivate = (folders: readonly string[]): Promise<string[]> =>
  runTool(shell(`skip=; ${FIND}`, ...folders)).then(pathsIn);

/**
 * Like `findPrivate`, but the nodes share one search through the file `list`, because searching /usr takes a
 * second or more.
 */
export const findPrivateOnce = (folders: readonly string[], skip: string, list: string): Promise<string[]> =>
  runTool(shell(FIND_ONCE, list, skip, ...folders)).then(pathsIn);

export const isPublic = (path: string): boolean => (lstatSync(path).mode & 0o004) !== 0;

/**
 * The private files directly in /proc. Entries of processes are skipped by name, because they can vanish while
 * their type is being read.
 */
export const privateKernelFiles = (proc: string): string[] =>
  readdirSync(proc)
    .filter((name) => !/^\d+$/.test(name))
    .map((name) => join(proc, name))
    .filter((path) => lstatSync(path).isFile() && !isPublic(path));
