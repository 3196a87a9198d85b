import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { installApplets } from "./applets.ts";
import { SYSTEM_PATH } from "./environment.ts";
import { findInstallation, libraryFoldersIn, type Installation } from "./installation.ts";
import type { Program } from "./program.ts";
import { USR_LOCAL } from "./usr-local.ts";

const OWN_MAPS = "/proc/self/maps";

/** What the images needs to know of the machine. */
export interface HostTools {
  /** Node itself. */
  readonly node: string;
  /** The folders of its shared libraries, if they are not the system's. */
  readonly nodeLibraries: readonly string[];
  /** The user's PATH, on which a rule's command is found. */
  readonly path: string;
  /** A folder of busybox's tools, and busybox; undefined if there is none. */
  applets(): { readonly folder: string; readonly busybox: string } | undefined;
  installationOf(program: string, directory?: string, words?: readonly string[]): Installation;
}

/** What a container must be shown to run Node. */
export function filesOfNode({
  node,
  nodeLibraries,
}: HostTools): Pick<Program, "hostPaths" | "needsUsrLocal"> {
  const ownLibraries = nodeLibraries.filter((folder) => dirname(folder) !== USR_LOCAL);
  return { hostPaths: [node, ...ownLibraries], needsUsrLocal: ownLibraries.length < nodeLibraries.length };
}

/** Where a container's shell finds its tools, and the host paths that the container must see for that. */
interface ShellTools {
  readonly PATH: string;
  readonly hostPaths: readonly string[];
}

export const SYSTEM_TOOLS: ShellTools = { PATH: SYSTEM_PATH, hostPaths: [] };

/** The system's tools and busybox's, if the host has busybox. */
export function shellTools(
  host: HostTools,
  { prefersBusybox }: { readonly prefersBusybox: boolean },
): ShellTools {
  const applets = host.applets();
  if (!applets) return SYSTEM_TOOLS;
  const PATH = prefersBusybox ? `${applets.folder}:${SYSTEM_PATH}` : `${SYSTEM_PATH}:${applets.folder}`;
  return { PATH, hostPaths: [applets.folder, applets.busybox] };
}

export function hostTools({ busybox, directory }: { busybox?: string; directory: string }): HostTools {
  const path = process.env.PATH ?? "";
  const folder = join(directory, "busybox-applets");
  let installed = false;
  // Asking a version manager blocks the runtime for a tenth of a second, so its answer is kept.
  const behindShims = new Map<string, Installation>();
  return {
    node: process.execPath,
    nodeLibraries: existsSync(OWN_MAPS) ? libraryFoldersIn(readFileSync(OWN_MAPS, "utf8")) : [],
    path,
    applets() {
      if (busybox === undefined) return undefined;
      const real = realpathSync(busybox);
      if (!installed) installApplets(real, folder);
      installed = true;
      return { folder, busybox: real };
    },
    installationOf(program, from = "/", words = []) {
      const key = [from, program, ...words].join("\0");
      const installation = behindShims.get(key) ?? findInstallation(program, path, from, words);
      if (installation.searchFirst.length > 0) behindShims.set(key, installation);
      return installation;
    },
  };
}
