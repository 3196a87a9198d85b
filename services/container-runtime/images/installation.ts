// Finds a mapped program on the host, and the files in the home folder or /usr/local that it needs.
import { execFileSync } from "node:child_process";
import { closeSync, existsSync, openSync, readSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { memoized } from "#base/memoized";
import { isProgram } from "#toolbox/programs";
import { isWithin } from "../files/paths.ts";
import { SYSTEM_PATH } from "./environment.ts";
import { impliedFoldersFor, localPartsFor, USR_LOCAL } from "./usr-local.ts";

export interface Installation {
  /** The command line that runs the program. Absent if the program was not found. */
  readonly command?: readonly string[];
  /** The host paths that the container must see, beyond the system's folders. */
  readonly files: readonly string[];
  /** The folders of /usr/local that the program reads without being told to. */
  readonly impliedFolders?: readonly string[];
  /** Folders for the front of PATH, in place of a version manager's shims. */
  readonly searchFirst: readonly string[];
}

/** Version managers that keep version-choosing scripts in a `shims` folder, and answer `which NAME`. */
const VERSION_MANAGERS = ["pyenv", "rbenv", "nodenv", "goenv", "jenv", "asdf", "mise"];
const MANAGER_TIMEOUT_MS = 20_000;
/** The longest chain of `#!` interpreters, as in Linux. */
const MAX_INTERPRETERS = 4;
const MAX_SCRIPT_BYTES = 64 * 2 ** 10;

const isSystemPath = (path: string): boolean => /^\/(usr|bin|sbin|lib\w*|etc)(\/|$)/.test(path);

/**
 * The path to mount for a program: its whole installation if that is a numbered version, a venv or a conda
 * environment, and otherwise the file alone.
 */
function filesOf(file: string): string {
  const prefix = dirname(dirname(file));
  const isInstallation =
    /\d\.\d/.test(basename(prefix)) ||
    ["pyvenv.cfg", "conda-meta", "lib/node_modules"].some((mark) => existsSync(join(prefix, mark)));
  const isPersonal = [homedir(), join(homedir(), ".local")].includes(prefix);
  return basename(dirname(file)) === "bin" && isInstallation && !isPersonal ? prefix : file;
}

/**
 * The library folders in a process's `maps` file, other than the distribution's. Conda's Node keeps most of its
 * code in one.
 */
export function libraryFoldersIn(maps: string): string[] {
  const folders = [...maps.matchAll(/ (\/(?:.*\/)?lib(?:64)?)\/[^/\n]+\.so[.\d]*$/gm)].map(
    ([, path = ""]) => path,
  );
  return [...new Set(folders)].filter((folder) => !isSystemPath(folder) || isWithin(folder, USR_LOCAL));
}

function startOf(file: string, bytes: number): string {
  const start = Buffer.alloc(bytes);
  try {
    const fd = openSync(file, "r");
    const length = readSync(fd, start);
    closeSync(fd);
    return start.toString("utf8", 0, length);
  } catch {
    return "";
  }
}

/** The words of a script's first line, after its `#!`. */
const shebangOf = (file: string): string[] =>
  /^#!\s*(.*)/.exec(startOf(file, 256))?.[1]?.trim().split(/\s+/) ?? [];

/** The interpreter that a script's first line names, directly or through `env`. */
function interpreterOf(file: string): string | undefined {
  const [first, ...rest] = shebangOf(file);
  return first && basename(first) === "env" ? rest.find((word) => !/^-|=/.test(word)) : first;
}

/**
 * The command line that runs a file. A script that begins `#!/usr/bin/env node` is run as `node SCRIPT`, because
 * uutils' `env` can stay as the script's parent and keep SIGTERM from reaching it.
 */
function commandFor(file: string): string[] {
  const [first, ...rest] = shebangOf(file);
  return first === "/usr/bin/env" && /^\w[\w.+-]*$/.test(rest.join(" ")) ? [...rest, file] : [file];
}

const foldersOf = memoized((path) => [...new Set(path.split(":"))].filter((entry) => entry.startsWith("/")));

/** Every word of a command is looked up for each container, so a miss must be cheap: no error, and no `resolve`. */
function find(program: string, path: string, from: string): string | undefined {
  const files = program.includes("/")
    ? [resolve(from, program)]
    : foldersOf(path).map((folder) => `${folder}/${program}`);
  const found = files.find((file) => existsSync(file) && isProgram(file));
  return found && resolve(found);
}

/** The program that a version manager's shim would run in the folder `from`. Any other file is returned unchanged. */
function resolveShim(file: string, path: string, from: string): string {
  const root = dirname(dirname(file));
  const name = basename(root).replace(/^\./, "");
  if (basename(dirname(file)) !== "shims" || !VERSION_MANAGERS.includes(name)) return file;
  const manager = find(name, `${root}/bin:${path}`, from) ?? name;
  try {
    const options = { cwd: from, timeout: MANAGER_TIMEOUT_MS, encoding: "utf8", stdio: "pipe" } as const;
    return execFileSync(manager, ["which", basename(file)], options).trim();
  } catch (error) {
    throw new UserError(`${name} cannot say what ${file} stands for: ${messageOf(error).trim()}`);
  }
}

const isShellScript = (file: string): boolean => /^(ba|da|z)?sh$/.test(basename(interpreterOf(file) ?? ""));

const wordsIn = (texts: readonly string[]): string[] => [
  ...new Set(texts.flatMap((text) => text.match(/[\w./+@-]+/g) ?? [])),
];

/** The files of /usr/local that these words may refer to, by their path or as programs on `path`. */
function localFilesNamedIn(words: readonly string[], path: string): string[] {
  const folders = foldersOf(`${path}:${SYSTEM_PATH}`).filter((folder) => isWithin(folder, USR_LOCAL));
  return words.flatMap((word) => {
    if (isWithin(word, USR_LOCAL)) return [resolve(word)].filter((file) => existsSync(file));
    const programs = word.includes("/") ? [] : folders.map((folder) => join(folder, word));
    return programs.filter((file) => existsSync(file) && isProgram(file)).slice(0, 1);
  });
}

/**
 * Finds a program on `path`, or relative to the folder `from` if its name has a slash. `words` holds the rest of
 * the rule's command and the values of its variables.
 */
export function findInstallation(
  program: string,
  path: string,
  from: string,
  words: readonly string[] = [],
): Installation {
  const chain: string[] = [];
  const searchFirst: string[] = [];
  let next: string | undefined = program;
  while (next !== undefined && chain.length <= MAX_INTERPRETERS) {
    const found = find(next, path, from);
    if (found === undefined) break;
    const file = resolveShim(found, path, from);
    if (file !== found) searchFirst.push(dirname(file));
    chain.push(file);
    next = interpreterOf(file);
  }
  const withTargets = (files: readonly string[]): string[] =>
    files.flatMap((file) => [file, realpathSync.native(file)]);
  const own = withTargets(chain).filter((file) => !isSystemPath(file));
  const namedScripts = words.filter((word) => word.endsWith(".sh")).map((word) => resolve(from, word));
  const scripts = [...chain.filter(isShellScript), ...namedScripts].map((file) =>
    startOf(file, MAX_SCRIPT_BYTES),
  );
  const named = wordsIn([...words, ...scripts]);
  const local = withTargets([...chain, ...localFilesNamedIn(named, path)]);
  const scriptsRun = new Set([...local, ...named.flatMap((word) => find(word, path, from) ?? [])]);
  const programs = [...local, ...named, ...[...scriptsRun].flatMap((file) => interpreterOf(file) ?? [])];
  const files = [
    ...[...new Set(own)].map(filesOf),
    ...local.flatMap((file) => localPartsFor(file)),
    // The user chose these programs, so they are visible even if they are not world-readable.
    ...withTargets(chain).filter((file) => isWithin(file, USR_LOCAL)),
  ];
  const command = chain[0] === undefined ? undefined : commandFor(chain[0]);
  const impliedFolders = impliedFoldersFor(programs.map((file) => basename(file)));
  return { command, files: [...new Set(files)], impliedFolders, searchFirst };
}
