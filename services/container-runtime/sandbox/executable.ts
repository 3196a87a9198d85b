import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Program } from "../images/program.ts";

function modeOf(file: string | undefined): "missing" | "denied" | "executable" {
  try {
    if (file === undefined) return "missing";
    const stats = statSync(file);
    return stats.isFile() && (stats.mode & 0o111) !== 0 ? "executable" : "denied";
  } catch {
    return "missing";
  }
}

/**
 * Throws, in the words that real runtimes use, unless the program exists and can be run.
 * `locate` turns a path as the container sees it into one that we can reach.
 */
export function checkExecutable(
  { argv: [name = ""], env }: Pick<Program, "argv" | "env">,
  workingDir: string,
  locate: (path: string) => string | undefined = (path) => path,
): void {
  const folders = name.includes("/") ? [""] : (env.PATH ?? "").split(":");
  const modes = folders.map((folder) => modeOf(locate(resolve(workingDir, folder, name))));
  if (modes.includes("executable")) return;
  const problem = !name.includes("/")
    ? "executable file not found in $PATH"
    : modes.includes("denied")
      ? "permission denied"
      : `stat ${name}: no such file or directory`;
  throw new Error(`exec: ${JSON.stringify(name)}: ${problem}`);
}
