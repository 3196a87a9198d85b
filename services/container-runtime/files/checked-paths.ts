import { RpcCode, RpcError } from "#transport/rpc";
import { partsOf } from "./paths.ts";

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
