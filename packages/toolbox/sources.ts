// The places that a program can be fetched from, all without root. None installs anything on the machine.
import { createHash } from "node:crypto";
import { mkdir, readdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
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

export const debian = (packageName: string, program: string): ToolSource => ({
  name: `Debian's ${packageName} package`,
  isUsable: () => findProgram("apt-get") !== undefined,
  async fetch(scratch) {
    const apt = (...args: string[]): Promise<string> =>
      runProgram(["apt-get", ...args], { cwd: scratch, env: proxiesForApt() });
    await apt("download", packageName).catch(async () => {
      // The system's package lists are missing or old, and only root may update those.
      await mkdir(join(scratch, "lists", "partial"), { recursive: true });
      const own = ["-o", `Dir::State::Lists=${join(scratch, "lists")}`, "-o", `Dir::Cache=${scratch}`];
      // One unreachable repository fails the update, yet the package may be in another.
      const updated = await apt(...own, "-o", "Acquire::Retries=0", "update").catch(outputOf);
      await apt(...own, "download", packageName).catch((error: unknown) => {
        // With no package lists, apt says only that there is no such package. The output of the update has the cause.
        const cause = /^Err:\d+ \S+.*\n\s+(.+)/m.exec(updated)?.[1];
        throw cause ? new Error(`${messageOf(error)} (${cause})`) : error;
      });
    });
    const archive = (await readdir(scratch)).find((name) => name.endsWith(".deb")) ?? "";
    await runProgram(["dpkg-deb", "--extract", join(scratch, archive), join(scratch, "files")]);
    const places = ["usr/bin", "usr/sbin", "bin"].map((folder) => join(scratch, "files", folder, program));
    const path = places.find(isProgram);
    if (!path) throw new Error(`it holds no ${program}`);
    return path;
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
