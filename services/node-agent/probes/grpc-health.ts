// One call of grpc.health.v1.Health/Check on plain HTTP/2. A gRPC channel would dial and retry by itself.
import { connect, type IncomingHttpHeaders } from "node:http2";
import type { Socket } from "node:net";
import type { Clock } from "#base/clock";
import {
  decodeHealthResponse,
  encodeHealthRequest,
  GRPC_CONTENT_TYPE,
  HEALTH_CHECK_PATH,
} from "#protocol/messages/grpc-health";
import { RpcCode } from "#transport/rpc";

const MAX_REPLY_BYTES = 1024;

export type HealthAnswer =
  | { readonly type: "status"; readonly status: string }
  | { readonly type: "rpc-error"; readonly code: RpcCode; readonly message: string }
  /** The connection ended before any answer. `connected` is true if the server had begun to speak HTTP/2. */
  | { readonly type: "no-answer"; readonly connected: boolean };

export function checkHealth(
  socket: Socket,
  authority: string,
  service: string,
  clock: Clock,
): Promise<HealthAnswer> {
  const session = connect(`http://${authority}`, { createConnection: () => socket });
  const answer = new Promise<HealthAnswer>((resolve) => {
    let connected = false;
    let reply = Buffer.alloc(0);
    const giveUp = (): void => resolve({ type: "no-answer", connected });
    const finish = (headers: IncomingHttpHeaders): void => {
      if (headers["grpc-status"] === undefined) return;
      const code: RpcCode = Number(headers["grpc-status"]);
      const message = String(headers["grpc-message"] ?? "").replaceAll("%20", " ");
      resolve(
        code === RpcCode.OK
          ? { type: "status", status: decodeHealthResponse(reply) }
          : { type: "rpc-error", code, message },
      );
    };
    socket.on("close", giveUp);
    session.on("error", giveUp).on("remoteSettings", () => (connected = true));
    session
      .request({
        ":method": "POST",
        ":path": HEALTH_CHECK_PATH,
        "content-type": GRPC_CONTENT_TYPE,
        te: "trailers",
      })
      .on("response", finish)
      .on("data", (chunk: Buffer) => (reply = Buffer.concat([reply, chunk]).subarray(0, MAX_REPLY_BYTES)))
      // The trailers can be announced before the data that preceded them has been read.
      .on("trailers", (trailers: IncomingHttpHeaders) => clock.nextTurn(() => finish(trailers)))
      .on("error", giveUp)
      .on("close", () => clock.nextTurn(giveUp))
      .end(encodeHealthRequest(service));
  });
  return answer.finally(() => session.destroy());
}
