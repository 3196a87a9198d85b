import { chmod, copyFile, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "#base/errors";
import { hostManager, installCommand } from "./distribution.ts";
import { findProgram, isProgram } from "./programs.ts";
import { TOOLS, type Tool, type ToolName } from "./tools.ts";

interface ProvideOptions {
  /** Called before a download, which may take a while. */
  readonly onFetch?: () => void;
  readonly cacheFolder?: string;
}

const defaultCacheFolder = (): string =>
  join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubedrill", "tools");

/** Gives the path of a tool: the one that its variable names, one on PATH, or one fetched into the cache on first use. */
export const provideTool = (name: ToolName, options?: ProvideOptions): Promise<string> =>
  provide(name, TOOLS[name], options);

const variableOf = (name: string): string => `KUBEDRILL_${name.toUpperCase().replaceAll("-", "_")}`;

const cachedPath = (name: string, tool: Tool, { cacheFolder }: ProvideOptions): string =>
  join(cacheFolder ?? defaultCacheFolder(), tool.cacheName ?? name);

/** Looks for a tool as `provideTool` does, but fetches nothing. */
export const findTool = (name: ToolName): Promise<string | undefined> => find(name, TOOLS[name], {});

async function find(name: string, tool: Tool, options: ProvideOptions): Promise<string | undefined> {
  const chosen = process.env[variableOf(name)];
  if (chosen) {
    if (!isProgram(chosen))
      throw new UserError(`${variableOf(name)} is ${chosen}, which is not a program; correct it or unset it`);
    return resolve(chosen);
  }

  const cached = cachedPath(name, tool, options);
  if (isProgram(cached)) return cached;
  const installed = findProgram(name);
  if (!installed) return undefined;
  const isSuitable = tool.isSuitable ? await tool.isSuitable(installed).catch(() => false) : true;
  return isSuitable ? resolve(installed) : undefined;
}

export async function provide(name: string, tool: Tool, options: ProvideOptions = {}): Promise<string> {
  const found = await find(name, tool, options);
  if (found) return found;

  const cached = cachedPath(name, tool, options);
  const folder = dirname(cached);
  const sources = tool.sources.filter(({ isUsable }) => isUsable?.() ?? true);
  if (sources.length > 0) options.onFetch?.();
  const failures: string[] = [];
  for (const source of sources) {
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
  const command = installCommand(tool.packages, hostManager());
  const remedy = command ? `Run \`${command}\`` : `Install it from ${tool.homePage}`;
  throw new UserError(`${name} is not installed${tried}${remedy}, or set ${variableOf(name)} to its path.`);
}
