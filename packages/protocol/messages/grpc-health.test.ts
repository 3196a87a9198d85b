import protobuf from "protobufjs/minimal.js";
import { expect, test } from "vitest";
import {
  decodeHealthRequest,
  decodeHealthResponse,
  encodeHealthRequest,
  encodeHealthResponse,
} from "./grpc-health.ts";

/** A message that protobufjs wrote, behind gRPC's prefix. */
function framed(write) {
  const message = write(protobuf.Writer.create()).finish();
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

test.each([0, 1, 63, 64, 8192])(
  "a request for a name of %d two-byte letters agrees with protobufjs",
  (length) => {
    const service = "é".repeat(length);
    const frame = framed((writer) => writer.uint32(0x0a).string(service));
    expect(encodeHealthRequest(service)).toEqual(frame);
    expect(decodeHealthRequest(frame)).toBe(service);
  },
);

test.each([
  ["SERVING", 1],
  ["NOT_SERVING", 2],
  ["SERVICE_UNKNOWN", 3],
])("the status %s agrees with protobufjs", (status, number) => {
  const frame = framed((writer) => writer.uint32(0x08).int32(number));
  expect(encodeHealthResponse(status)).toEqual(frame);
  expect(decodeHealthResponse(frame)).toBe(status);
});

test("a status with no name is given as its number", () => {
  expect(decodeHealthResponse(framed((writer) => writer.uint32(0x08).int32(300)))).toBe("300");
});

test.each([[[]], [[0, 0, 0, 0, 0]], [[0, 0, 0, 0, 2, 0x10, 1]]])(
  "a frame of %j reads as the defaults",
  (bytes) => {
    expect(decodeHealthRequest(Buffer.from(bytes))).toBe("");
    expect(decodeHealthResponse(Buffer.from(bytes))).toBe("UNKNOWN");
  },
);
