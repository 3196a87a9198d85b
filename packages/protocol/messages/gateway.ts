// The protocol by which the load generator asks the proxy about Services: one request on a TCP connection, and its
// replies, each a line of JSON. After `connected`, the connection belongs to the pod.
import type { Socket } from "node:net";

const MAX_LINE_BYTES = 4096;
/** The limit on a reply, which may list every pod of the largest cluster. */
export const MAX_REPLY_BYTES = 64 * 2 ** 20;
const NEWLINE = 0x0a;

interface RequestBase {
  readonly token: string;
  /** `namespace/name` */
  readonly service: string;
}

export type GatewayRequest =
  /** Looks up a port: a number, a name, or empty for the first. The reply is `found` or `rejected`. */
  | (RequestBase & { readonly type: "find"; readonly port: string })
  /** With kernel rules: follows a port's route. A `route` comes at once, and again at each change. */
  | (RequestBase & { readonly type: "watch"; readonly port: number })
  /** Without them: connects to a backend. The replies are `routed` if there is an endpoint, and then `connected` or `failed`. */
  | (RequestBase & { readonly type: "connect"; readonly port: number });

/**
 * The cause of a failed connection. `overloaded` is the proxy's own limit and `hollow` a pod with no program, so
 * neither says anything of the Service.
 */
export type ConnectFailure = "no-endpoint" | "refused" | "timeout" | "overloaded" | "hollow";

const FAILURES: Readonly<Record<string, ConnectFailure>> = {
  ETIMEDOUT: "timeout",
  EMFILE: "overloaded",
  ENFILE: "overloaded",
  EADDRNOTAVAIL: "overloaded",
  EADDRINUSE: "overloaded",
};

/** The cause that an error in connecting to a pod stands for. */
export const connectFailureOf = (errno: string | undefined): ConnectFailure =>
  FAILURES[errno ?? ""] ?? "refused";

/** Where connections to one TCP port of a Service go. */
export interface LoadRoute {
  readonly port: number;
  readonly name?: string;
  readonly affinityMs?: number;
  readonly backends: readonly { readonly ip: string; readonly port: number; readonly pod: string }[];
}

/** One Service's line in the file of saved routes. */
export const savedRouteLine = (service: string, routes: readonly LoadRoute[]): string =>
  `${service} ${JSON.stringify(routes)}\n`;

export function savedRoutesOf(fileText: string, service: string): readonly LoadRoute[] {
  const line = fileText.split("\n").find((each) => each.startsWith(`${service} [`));
  return line ? (JSON.parse(line.slice(service.length)) as LoadRoute[]) : [];
}

export type GatewayReply =
  | { readonly type: "route"; readonly route: LoadRoute }
  | { readonly type: "found"; readonly port: number }
  | {
      readonly type: "rejected";
      readonly reason: "credential" | "missing" | "unusable";
      readonly message: string;
    }
  | { readonly type: "routed"; readonly pod: string }
  | { readonly type: "connected" }
  | { readonly type: "failed"; readonly cause: ConnectFailure };

export function writeLine(socket: Socket, message: GatewayRequest | GatewayReply): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/**
 * Hands lines to `receive` until it says "done", and leaves the socket paused with what follows unread.
 * A line that is too long or no JSON object ends the connection.
 */
export function readLines<T extends object>(
  socket: Socket,
  receive: (message: T) => "more" | "done",
  maxLineBytes = MAX_LINE_BYTES,
): void {
  let unread: Buffer = Buffer.alloc(0);
  const onData = (chunk: Buffer): void => {
    unread = unread.length === 0 ? chunk : Buffer.concat([unread, chunk]);
    for (let end = unread.indexOf(NEWLINE); end >= 0; end = unread.indexOf(NEWLINE)) {
      const message = end <= maxLineBytes ? parseObject(unread.toString("utf8", 0, end)) : undefined;
      if (!message) {
        socket.destroy();
        return;
      }
      unread = unread.subarray(end + 1);
      if (receive(message as T) === "more") continue;
      socket.off("data", onData).pause();
      if (unread.length > 0) socket.unshift(unread);
      return;
    }
    if (unread.length > maxLineBytes) socket.destroy();
  };
  socket.on("data", onData);
}

function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
