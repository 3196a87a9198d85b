import { connect, type Socket } from "node:net";
import { errnoOf } from "#base/errors";
import type { PodNetwork } from "#pod-network/pod-network";
import type { Sandbox } from "../runtime/runtime-pod-cache.ts";

/** The error for a failed connection, worded as Go words it. */
export class DialError extends Error {
  readonly refused: boolean;

  constructor(address: string, errno: string | undefined) {
    super(`dial tcp ${address}: ${DIAL_PROBLEMS.get(errno) ?? `connect: ${errno}`}`);
    this.refused = errno === "ECONNREFUSED";
  }
}

const DIAL_PROBLEMS = new Map<string | undefined, string>([
  ["ECONNREFUSED", "connect: connection refused"],
  ["ECONNRESET", "connect: connection reset by peer"],
  ["EHOSTUNREACH", "connect: no route to host"],
  ["ENETUNREACH", "connect: network is unreachable"],
  ["ENOTFOUND", "no such host"],
  ["EAI_AGAIN", "no such host"],
  ["ETIMEDOUT", "i/o timeout"],
]);

/** Opens a connection that lasts until the signal aborts, or its user ends it. */
export type Dial = (host: string, port: number) => Promise<Socket>;

/** Makes the dialer for a pod's probes and hooks. The pod network decides which hosts they can reach. */
export function dialerFor(sandbox: Sandbox, podNetwork: PodNetwork, signal: AbortSignal): Dial {
  return (host, port) =>
    new Promise((resolve, reject) => {
      const fail = (errno: string | undefined): void => reject(new DialError(`${host}:${port}`, errno));
      const address = podNetwork.probeAddress(sandbox, { host, port });
      if ("errno" in address) return fail(address.errno);
      if (signal.aborted) return fail("ETIMEDOUT");
      let isOpen = false;
      const socket = connect({ ...address, noDelay: true }, () => {
        isOpen = true;
        resolve(socket);
      });
      const abort = (): void => {
        socket.destroy();
      };
      signal.addEventListener("abort", abort);
      socket.on("error", (error) => fail(errnoOf(error)));
      socket.on("close", () => {
        signal.removeEventListener("abort", abort);
        if (!isOpen) fail("ETIMEDOUT");
      });
    });
}
