// gRPC's health check on bare HTTP/2: grpc-js alone would take more memory than a small pod's limit.
import type { Http2Server, ServerHttp2Stream } from "node:http2";

export type Health = "serving" | "not-serving" | "unknown-service";
type Check = (service: string) => Health | Promise<Health>;

const CHECK_PATH = "/grpc.health.v1.Health/Check";
const HEADERS = { ":status": 200, "content-type": "application/grpc" };
const CODES = { ok: 0, notFound: 5, unimplemented: 12 };
const FRAME_HEADER_BYTES = 5;
const MAX_REQUEST_BYTES = 4096;

/** The request's only field is its last: a tag, a length of one or two bytes, and the name. */
function serviceOf(frame: Buffer): string {
  const lengthBytes = (frame[FRAME_HEADER_BYTES + 1] ?? 0) < 0x80 ? 1 : 2;
  return frame.toString("utf8", FRAME_HEADER_BYTES + 1 + lengthBytes);
}

function refuse(stream: ServerHttp2Stream, code: number, message: string): void {
  stream.respond({ ...HEADERS, "grpc-status": code, "grpc-message": message }, { endStream: true });
}

async function answer(stream: ServerHttp2Stream, frame: Buffer, check: Check): Promise<void> {
  const health = await check(serviceOf(frame));
  if (stream.destroyed || stream.closed) return;
  if (health === "unknown-service") return refuse(stream, CODES.notFound, "unknown service");
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": CODES.ok }));
  stream.end(Buffer.from([0, 0, 0, 0, 2, 0x08, health === "serving" ? 1 : 2]));
}

export function grpcHealthServer(name: string, check: Check): Http2Server {
  const server = process.getBuiltinModule("node:http2").createServer();
  return server.on("stream", (stream, headers) => {
    stream.on("error", () => undefined);
    if (headers[":path"] !== CHECK_PATH) {
      return refuse(stream, CODES.unimplemented, `${name} serves only ${CHECK_PATH}`);
    }
    let frame = Buffer.alloc(0);
    stream.on("data", (chunk: Buffer) => {
      frame = Buffer.concat([frame, chunk]);
      if (frame.length > MAX_REQUEST_BYTES) stream.destroy();
    });
    stream.on("end", () => void answer(stream, frame, check));
  });
}
