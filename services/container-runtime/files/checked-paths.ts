import { RpcCode, RpcError } from "#transport/rpc";
import { partsOf } from "./paths.ts";

/** Validates text from a request that will be one component of a path. `what` names it in the error. */
export function checkedName(what: string, name: string): string {
  if (/^\w[\w.-]{0,252}$/.test(name)) return name;
  throw new RpcError(RpcCode.INVALID_ARGUMENT, `${JSON.stringify(name)} is not a valid ${what}`);
}

/** Validates and splits text from a request that will be a path within a volume. `what` names it in the error. */
export function checkedParts(what: string, path: string): string[] {
  const parts = partsOf(path);
  if (!path.startsWith("/") && !path.includes("\0") && !parts.includes("..")) return parts;
  throw new RpcError(
    RpcCode.INVALID_ARGUMENT,
    `${what} ${JSON.stringify(path)} must be a relative path with no ".."`,
  );
}
