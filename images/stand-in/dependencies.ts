import { get } from "node:http";
import { connect } from "node:net";
import { errnoOf, messageOf } from "#base/errors";
import { loopbackVariableOf } from "#protocol/messages/stand-in";
import type { Dependency } from "#protocol/settings/stand-in-profile";
import { sharesHostNetwork } from "../shared/listen.ts";

/** Counts the stand-ins that a request has passed through, so that a cycle of dependencies ends. */
export const HOPS_HEADER = "kubedrill-hops";
const MAX_HOPS = 8;

interface Call {
  readonly timeoutMs: number;
  readonly hops: number;
}

/** Without namespaces there is no DNS: a Service is the loopback port in its variables, and nothing else. */
function addressOf({ service, port }: Dependency): { host: string; port: number } {
  if (!sharesHostNetwork) return { host: service, port };
  const variable = loopbackVariableOf(service, port);
  const loopbackPort = process.env[variable];
  if (loopbackPort === undefined) {
    throw new Error(
      `no ${variable}: without namespaces, the Service must be in this namespace before the pod`,
    );
  }
  return { host: "127.0.0.1", port: Number(loopbackPort) };
}

function call(dependency: Dependency, { timeoutMs, hops }: Call): Promise<void> {
  return new Promise((resolve, reject) => {
    if (hops >= MAX_HOPS) throw new Error(`more than ${MAX_HOPS} stand-ins deep: is there a cycle?`);
    const { path } = dependency;
    const address = addressOf(dependency);
    const finish = (error?: Error): void => {
      clearTimeout(timer);
      attempt.destroy();
      if (error) reject(error);
      else resolve();
    };
    // A connection each time, so that every call is routed afresh.
    const attempt =
      path === undefined
        ? connect(address, () => finish())
        : get(
            { ...address, path, agent: false, headers: { [HOPS_HEADER]: hops + 1 } },
            ({ statusCode = 0 }) => finish(statusCode < 400 ? undefined : new Error(`status ${statusCode}`)),
          );
    attempt.on("error", finish);
    const timer = setTimeout(() => finish(new Error(`no answer within ${timeoutMs}ms`)), timeoutMs);
  });
}

/** Calls each in turn, and says why the first that fails did. */
export async function failureOf(needs: readonly Dependency[], options: Call): Promise<string | undefined> {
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
