import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { findHostIds, inUserNamespace } from "./host-ids.ts";

/** Removes a file or folder from the host, even if containers own parts of it or have made them unreadable. */
export function removeTree(path: string): void {
  try {
    rmSync(path, { recursive: true, force: true });
  } catch {
    const ids = findHostIds();
    // With one id the user owns everything, but may have no permission to enter it.
    const [program = "", ...args] =
      ids.kind === "one"
        ? ["sh", "-c", 'chmod -R u+rwx -- "$1"; rm -rf -- "$1"', "kubedrill", path]
        : [...inUserNamespace(ids), "rm", "-rf", "--", path];
    execFileSync(program, args, { stdio: "pipe" });
  }
}
