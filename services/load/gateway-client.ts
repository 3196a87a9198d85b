import { connect, type Socket } from "node:net";
import { errnoOf } from "#base/errors";
import { readLines, writeLine, type GatewayReply, type GatewayRequest } from "#protocol/messages/gateway";
import type { Endpoint } from "#protocol/names/endpoint";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Cause } from "./run-totals.ts";

const OUT_OF_SOCKETS = new Set(["EMFILE", "ENFILE", "EADDRNOTAVAIL"]);

const REJECTION_CODES = {
  credential: RpcCode.UNAUTHENTICATED,
  missing: RpcCode.NOT_FOUND,
  unusable: RpcCode.INVALID_ARGUMENT,
};

export interface DialListener {
  readonly routed: (pod: string) => void;
  readonly connected: () => void;
  readonly failed: (cause: Cause) => void;
}

/** Sends a request to the proxy's gateway. `lost` is called if the connection ends before `receive` is done. */
function sendRequest(
  { host, port }: Endpoint,
  request: GatewayRequest,
  receive: (reply: GatewayReply) => "more" | "done",
  lost: (errno: string | undefined) => void,
): Socket {
  let errno: string | undefined;
  const onClose = (): void => lost(errno);
  const socket = connect({ host, port, noDelay: true });
  socket.on("error", (error) => (errno = errnoOf(error))).once("close", onClose);
  writeLine(socket, request);
  readLines<GatewayReply>(socket, (reply) => {
    const next = receive(reply);
    if (next === "done") socket.off("close", onClose);
    return next;
  });
  return socket;
}

/** Returns the number of the Service's port that `port` names. */
export function findPort(gateway: Endpoint, service: string, port: string): Promise<number> {
  return new Promise((resolve, reject) => {
    const socket = sendRequest(
      gateway,
      { type: "find", token: gateway.token, service, port },
      (reply) => {
        if (reply.type === "found") resolve(reply.port);
        if (reply.type === "rejected") reject(new RpcError(REJECTION_CODES[reply.reason], reply.message));
        socket.destroy();
        return "done";
      },
      () => reject(proxyDown()),
    );
  });
}

export const proxyDown = (): RpcError =>
  new RpcError(RpcCode.UNAVAILABLE, "the proxy does not answer, so no Service can be reached");

/** Asks for a connection to the Service. Destroying the socket gives up. */
export function dial(gateway: Endpoint, service: string, port: number, listener: DialListener): Socket {
  return sendRequest(
    gateway,
    { type: "connect", token: gateway.token, service, port },
    (reply) => {
      if (reply.type === "routed") {
        listener.routed(reply.pod);
        return "more";
      }
      // The socket is handed over only once the line reader has let go of it.
      if (reply.type === "connected") queueMicrotask(listener.connected);
      else listener.failed(reply.type === "failed" ? reply.cause : "proxy-down");
      return "done";
    },
    (errno) => listener.failed(OUT_OF_SOCKETS.has(errno ?? "") ? "overloaded" : "proxy-down"),
  );
}
