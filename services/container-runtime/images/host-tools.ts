import { execFileSync } from "node:child_process";
import { accessSync, constants, mkdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";

/** What the catalog needs to know of the machine. */
export interface HostTools {
  /** Node itself. */
  readonly node: string;
  /** The user's PATH, on which a rule's command is found. */
  readonly path: string;
  /** A folder of links to busybox, and busybox; undefined if there is none. */
  applets(): { readonly folder: string; readonly busybox: string } | undefined;
  /** What must be visible for this program to run. Empty if there is no such program. */
  installationOf(program: string, directory?: string): readonly string[];
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The program, and the libraries beside it if it is in the `bin` of a versioned installation or a venv. */
function filesOf(file: string): string[] {
  const prefix = dirname(dirname(file));
  const isInstallation = basename(dirname(file)) === "bin" && /\d\.\d|venv/.test(basename(prefix));
  return [isInstallation && prefix !== homedir() ? prefix : file];
}

const isSystemPath = (path: string): boolean => /^\/(usr|bin|sbin|lib\w*|etc)(\/|$)/.test(path);

export function hostTools({ busybox, directory }: { busybox?: string; directory: string }): HostTools {
  const path = process.env.PATH ?? "";
  const folder = join(directory, "busybox-applets");
  let installed = false;
  return {
    node: process.execPath,
    path,
    applets() {
      if (busybox === undefined) return undefined;
      const real = realpathSync(busybox);
      if (!installed) {
        mkdirSync(folder, { recursive: true });
        execFileSync(real, ["--install", "-s", folder], { stdio: "ignore" });
        installed = true;
      }
      return { folder, busybox: real };
    },
    installationOf(program, from = "/") {
      const folders = program.includes("/")
        ? [from]
        : path.split(":").filter((entry) => entry.startsWith("/"));
      const file = folders.map((entry) => resolve(entry, program)).find(isExecutable);
      if (file === undefined) return [];
      return [...new Set([file, realpathSync(file)].flatMap(filesOf))].filter(
        (found) => !isSystemPath(found),
      );
    },
  };
}
