import { errnoOf, messageOf } from "#base/errors";
import { MAX_HOPS } from "#protocol/messages/stand-in-decisions";
import type { Dependency } from "#protocol/settings/stand-in-profile";
import { network } from "../shared/network.ts";
import { useOptimizer } from "./optimizer.ts";

/** The header that counts the stand-ins that a request has passed through, so that a cycle of dependencies ends. */
export const HOPS_HEADER = "kubedrill-hops";

interface CallOptions {
  readonly timeoutMs: number;
  readonly hops: number;
}

function call(dependency: Dependency, { timeoutMs, hops }: CallOptions): Promise<void> {
  useOptimizer();
  return new Promise((resolve, reject) => {
    if (hops >= MAX_HOPS) throw new Error(`more than ${MAX_HOPS} stand-ins deep: is there a cycle?`);
    const { service, port, path } = dependency;
    const address = network.serviceAddress(service, port);
    const finish = (error?: Error): void => {
      clearTimeout(timer);
      attempt.destroy();
      if (error) reject(error);
      else resolve();
    };
    // Each call opens a new connection, so that the Service chooses a pod for it again.
    const attempt =
      path === undefined
        ? process.getBuiltinModule("node:net").connect(address, () => finish())
        : process
            .getBuiltinModule("node:http")
            .get(
              { ...address, path, agent: false, headers: { [HOPS_HEADER]: hops + 1 } },
              ({ statusCode = 0 }) =>
                finish(statusCode < 400 ? undefined : new Error(`status ${statusCode}`)),
            );
    attempt.on("error", finish);
    const timer = setTimeout(() => finish(new Error(`no answer within ${timeoutMs}ms`)), timeoutMs);
  });
}

/** Calls the dependencies in order, and describes the first failure. Undefined if all succeed. */
export async function firstFailureOf(
  needs: readonly Dependency[],
  options: CallOptions,
): Promise<string | undefined> {
  for (const dependency of needs) {
    try {
      await call(dependency, options);
    } catch (error) {
      const { service, port, path = "" } = dependency;
      return `dependency ${service}:${port}${path} failed: ${errnoOf(error) ?? messageOf(error)}`;
    }
  }
  return undefined;
}
