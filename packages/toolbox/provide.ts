import { chmod, copyFile, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, UserError } from "#kit/errors";
import { findProgram, isProgram } from "./programs.ts";
import { TOOLS, type Tool, type ToolName } from "./tools.ts";

interface ProvideOptions {
  /** Called before a download, which may take a while. */
  readonly onFetch?: () => void;
  readonly cacheFolder?: string;
}

const defaultCacheFolder = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubedrill", "tools");

/** The path of a program: the one that its variable names, or on PATH, or fetched once into the cache. */
export const provideTool = (name: ToolName, options?: ProvideOptions): Promise<string> =>
  provide(name, TOOLS[name], options);

export async function provide(name: string, tool: Tool, options: ProvideOptions = {}): Promise<string> {
  const variable = `KUBEDRILL_${name.toUpperCase().replaceAll("-", "_")}`;
  const chosen = process.env[variable];
  if (chosen) {
    if (!isProgram(chosen))
      throw new UserError(`${variable} is ${chosen}, which is not a program; correct it or unset it`);
    return resolve(chosen);
  }

  const folder = options.cacheFolder ?? defaultCacheFolder();
  const cached = join(folder, tool.cacheName ?? name);
  if (isProgram(cached)) return cached;
  const installed = findProgram(name);
  if (installed && (await (tool.suits?.(installed).catch(() => false) ?? true))) return resolve(installed);

  options.onFetch?.();
  const failures: string[] = [];
  for (const source of tool.sources) {
    let scratch: string | undefined;
    try {
      await mkdir(folder, { recursive: true });
      scratch = await mkdtemp(join(folder, ".fetch-"));
      const copy = join(scratch, ".program");
      await copyFile(await source.fetch(scratch), copy);
      await chmod(copy, 0o755);
      // Another process may be doing the same; a rename leaves one whole file either way.
      await rename(copy, cached);
      return cached;
    } catch (error) {
      failures.push(`  ${source.name}: ${messageOf(error)}\n`);
    } finally {
      if (scratch) await rm(scratch, { recursive: true, force: true });
    }
  }
  const tried = failures.length > 0 ? `, and could not be fetched:\n${failures.join("")}` : ". ";
  throw new UserError(
    `${name} is not installed${tried}Run \`${tool.installCommand}\`, or set ${variable} to its path.`,
  );
}
