import { connect, type Socket } from "node:net";
import { errnoOf } from "#base/errors";
import { LOOPBACK_IP } from "#protocol/names/network";
import type { Isolation } from "#protocol/settings/cluster-config";
import type { Sandbox } from "../runtime/pod-view.ts";

/** A failed connection, worded as Go words it. */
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

/** Without namespaces only the pod's own loopback ports are dialled, whatever host a manifest names. */
export function dialerFor(sandbox: Sandbox, isolation: Isolation, signal: AbortSignal): Dial {
  return (host, port) =>
    new Promise((resolve, reject) => {
      const fail = (errno: string | undefined): void => reject(new DialError(`${host}:${port}`, errno));
      let address = { host, port };
      if (isolation === "none") {
        const mapped = sandbox.loopbackPorts.get(port);
        if (![sandbox.ip, "localhost", LOOPBACK_IP].includes(host)) return fail("ENETUNREACH");
        if (!mapped) return fail("ECONNREFUSED");
        address = { host: LOOPBACK_IP, port: mapped };
      }
      if (signal.aborted) return fail("ETIMEDOUT");
      let isOpen = false;
      const socket = connect({ ...address, noDelay: true }, () => {
        isOpen = true;
        resolve(socket);
      });
      const abort = (): void => void socket.destroy();
      signal.addEventListener("abort", abort);
      socket.on("error", (error) => fail(errnoOf(error)));
      socket.on("close", () => {
        signal.removeEventListener("abort", abort);
        if (!isOpen) fail("ETIMEDOUT");
      });
    });
}
