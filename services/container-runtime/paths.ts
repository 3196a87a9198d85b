import { rm } from "node:fs/promises";
import { RpcCode, RpcError } from "#kit/rpc";
import { runTool, shell } from "./processes/tools.ts";

export const partsOf = (path: string): string[] => path.split("/").filter((part) => part && part !== ".");

/** Whether `path` is `folder` or lies in it. Both are absolute and normal. */
export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);

/** For text from a request that becomes one part of a path. */
export function checkedName(what: string, name: string): string {
  if (/^\w[\w.-]{0,252}$/.test(name)) return name;
  throw new RpcError(RpcCode.INVALID_ARGUMENT, `${JSON.stringify(name)} is not a valid ${what}`);
}

/** For text from a request that becomes a path in a volume. */
export function checkedParts(what: string, path: string): string[] {
  const parts = partsOf(path);
  if (!path.startsWith("/") && !path.includes("\0") && !parts.includes("..")) return parts;
  throw new RpcError(
    RpcCode.INVALID_ARGUMENT,
    `${what} ${JSON.stringify(path)} must be a relative path with no ".."`,
  );
}

/** Removes it even if a container left parts unreadable or nested too deep. Gives whether it is gone. */
export const removeFolder = (folder: string): Promise<boolean> =>
  rm(folder, { recursive: true, force: true })
    .catch(() => runTool(shell('chmod -R u+rwX "$1" || :; rm -rf "$1"', folder)))
    .then(
      () => true,
      () => false,
    );
