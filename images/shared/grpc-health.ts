// A gRPC health server on plain HTTP/2. The grpc-js library alone would use more memory than a small pod's limit.
import type { Http2Server, ServerHttp2Stream } from "node:http2";
import {
  decodeHealthRequest,
  encodeHealthResponse,
  GRPC_CONTENT_TYPE,
  HEALTH_CHECK_PATH,
  type ServingStatus,
} from "#protocol/messages/grpc-health";

type Check = (service: string) => ServingStatus | Promise<ServingStatus>;

const HEADERS = { ":status": 200, "content-type": GRPC_CONTENT_TYPE };
const CODES = { ok: 0, notFound: 5, unimplemented: 12 };
const MAX_REQUEST_BYTES = 4096;

function refuse(stream: ServerHttp2Stream, code: number, message: string): void {
  stream.respond({ ...HEADERS, "grpc-status": code, "grpc-message": message }, { endStream: true });
}

async function answer(stream: ServerHttp2Stream, frame: Buffer, check: Check): Promise<void> {
  const status = await check(decodeHealthRequest(frame));
  if (stream.destroyed || stream.closed) return;
  // Check reports an unknown service as an error. Only Watch sends that status.
  if (status === "SERVICE_UNKNOWN") return refuse(stream, CODES.notFound, "unknown service");
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": CODES.ok }));
  stream.end(encodeHealthResponse(status));
}

export function grpcHealthServer(name: string, check: Check): Http2Server {
  const server = process.getBuiltinModule("node:http2").createServer();
  return server.on("stream", (stream, headers) => {
    stream.on("error", () => undefined);
    if (headers[":path"] !== HEALTH_CHECK_PATH) {
      return refuse(stream, CODES.unimplemented, `${name} serves only ${HEALTH_CHECK_PATH}`);
    }
    let frame = Buffer.alloc(0);
    stream.on("data", (chunk: Buffer) => {
      frame = Buffer.concat([frame, chunk]);
      if (frame.length > MAX_REQUEST_BYTES) stream.destroy();
    });
    stream.on("end", () => void answer(stream, frame, check));
  });
}
