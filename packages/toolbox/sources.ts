// The places that a program can be fetched from, all without root. None installs anything on the machine.
import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readdir, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { messageOf } from "#base/errors";
import { download } from "./download.ts";
import { findProgram, isProgram, ProgramFailure, runProgram } from "./programs.ts";

export interface ToolSource {
  readonly name: string;
  /** Whether this machine has the programs that the source needs. By default it does. */
  readonly isUsable?: () => boolean;
  /** Fetches the program into an empty folder, and resolves with its path. */
  readonly fetch: (scratch: string) => Promise<string>;
}

const outputOf = (error: unknown): string => (error instanceof ProgramFailure ? error.output : "");

/** The proxy variables in lower case, which is the only form that apt reads. */
const proxiesForApt = (): NodeJS.ProcessEnv =>
  Object.fromEntries(
    ["http_proxy", "https_proxy", "no_proxy"].map((name) => [
      name,
      process.env[name] ?? process.env[name.toUpperCase()],
    ]),
  );

/** Downloads Debian packages and unpacks them into `files`, in the scratch folder. `choose` may ask apt which. */
async function unpackDebianPackages(
  scratch: string,
  choose: (apt: (...args: string[]) => Promise<string>) => Promise<readonly string[]>,
): Promise<string> {
  const apt = (...args: string[]): Promise<string> =>
    runProgram(["apt-get", ...args], { cwd: scratch, env: { ...proxiesForApt(), LC_ALL: "C" } });
  const fetchWith = async (options: readonly string[]): Promise<string> =>
    apt(...options, "download", ...(await choose((...args) => apt(...options, ...args))));
  await fetchWith([]).catch(async () => {
    // The system's package lists are missing or old, and only root may update those.
    await mkdir(join(scratch, "lists", "partial"), { recursive: true });
    const own = ["-o", `Dir::State::Lists=${join(scratch, "lists")}`, "-o", `Dir::Cache=${scratch}`];
    // One unreachable repository fails the update, yet the package may be in another.
    const updated = await apt(...own, "-o", "Acquire::Retries=0", "update").catch(outputOf);
    await fetchWith(own).catch((error: unknown) => {
      // With no package lists, apt says only that there is no such package. The output of the update has the cause.
      const cause = /^Err:\d+ \S+.*\n\s+(.+)/m.exec(updated)?.[1];
      throw cause ? new Error(`${messageOf(error)} (${cause})`) : error;
    });
  });
  const files = join(scratch, "files");
  for (const archive of (await readdir(scratch)).filter((name) => name.endsWith(".deb")))
    await runProgram(["dpkg-deb", "--extract", join(scratch, archive), files]);
  return files;
}

function programIn(files: string, program: string): string {
  const path = ["usr/bin", "usr/sbin", "bin", "sbin"]
    .map((folder) => join(files, folder, program))
    .find(isProgram);
  if (!path) throw new Error(`it holds no ${program}`);
  return path;
}

export const debian = (packageName: string, program: string): ToolSource => ({
  name: `Debian's ${packageName} package`,
  isUsable: () => findProgram("apt-get") !== undefined,
  fetch: async (scratch) =>
    programIn(await unpackDebianPackages(scratch, () => Promise.resolve([packageName])), program),
});

/** The libraries that a simulated `apt-get install` would add. An upgrade shows the old version in brackets first. */
export const librariesToInstall = (simulation: string): string[] =>
  [...simulation.matchAll(/^Inst (lib\S+) \(/gm)].map(([, name = ""]) => name);

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

/**
 * A Debian package whose program needs shared libraries that the machine may lack. The program and those libraries
 * stay in a folder of the cache, and the tool is a script that runs the one with the others.
 */
export const debianWithLibraries = (packageName: string, program: string): ToolSource => ({
  ...debian(packageName, program),
  async fetch(scratch) {
    const files = await unpackDebianPackages(scratch, async (apt) => [
      packageName,
      ...librariesToInstall(await apt("install", "--simulate", "--no-install-recommends", packageName)),
    ]);
    const path = relative(files, programIn(files, program));
    const libraries = (await readdir(files, { recursive: true })).filter((name) => /\.so\.\d+$/.test(name));
    const kept = await mkdtemp(join(dirname(scratch), `${program}-files-`));
    await rename(files, kept);
    const libraryPath = [...new Set(libraries.map((name) => join(kept, dirname(name))))].join(":");
    // An empty entry in the variable would stand for the current folder.
    const variable = libraryPath && `LD_LIBRARY_PATH=${quoted(libraryPath)} `;
    const script = join(scratch, program);
    await writeFile(script, `#!/bin/sh\n${variable}exec ${quoted(join(kept, path))} "$@"\n`);
    return script;
  },
});

const condaManager = (): string | undefined => ["micromamba", "mamba", "conda"].find(findProgram);

export const condaForge = (specification: string, program: string): ToolSource => ({
  name: "conda-forge",
  isUsable: () => condaManager() !== undefined,
  async fetch(scratch) {
    const manager = condaManager() ?? "micromamba";
    const prefix = join(scratch, "prefix");
    const options = ["--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel"];
    await runProgram([manager, "create", ...options, "conda-forge", specification]);
    return join(prefix, "bin", program);
  },
});

/** A conda-forge package whose program needs the libraries beside it. The tool is a script that runs it where it is. */
export const condaForgeWithLibraries = (specification: string, program: string): ToolSource => ({
  ...condaForge(specification, program),
  async fetch(scratch) {
    const path = relative(scratch, await condaForge(specification, program).fetch(scratch));
    const kept = await mkdtemp(join(dirname(scratch), `${program}-files-`));
    await rename(join(scratch, "prefix"), join(kept, "prefix"));
    // crun runs a copy of itself from memory, and that copy cannot find its libraries by its own path.
    const variable = `LD_LIBRARY_PATH=${quoted(join(kept, "prefix", "lib"))}`;
    const script = join(scratch, program);
    await writeFile(script, `#!/bin/sh\n${variable} exec ${quoted(join(kept, path))} "$@"\n`);
    return script;
  },
});

interface Release {
  readonly url: string;
  /** A file of SHA-256 sums, or of this one sum alone. */
  readonly checksumsUrl: string;
  /** The program's path in the archive, if the download is one. */
  readonly member?: string;
}

export const release = ({ url, checksumsUrl, member }: Release): ToolSource => ({
  name: "its makers' release",
  async fetch(scratch) {
    const sums = (await download(checksumsUrl)).toString().trim().split("\n");
    const published = sums
      .map((line) => line.trim().split(/\s+\*?/))
      .find(([, file]) => file === undefined || file === basename(url))?.[0];
    const content = await download(url);
    if (createHash("sha256").update(content).digest("hex") !== published) {
      throw new Error(`${url} does not match its published checksum`);
    }
    const file = join(scratch, "download");
    await writeFile(file, content, { mode: 0o755 });
    if (!member) return file;
    await runProgram(["tar", "-xzf", file, "-C", scratch, member]);
    return join(scratch, member);
  },
});
