// Nested data that travels in a gRPC message as JSON, because its TypeScript type is its only declaration.
import { asBuffer } from "./rpc.ts";

export interface JsonPayload {
  readonly json: Uint8Array;
}

export const toJsonPayload = (value: unknown): JsonPayload => ({ json: Buffer.from(JSON.stringify(value)) });

/** Parses a payload unchecked: both ends are built from the same declaration of `T`. */
export function fromJsonPayload<T>(payload: Partial<JsonPayload> | null | undefined): T {
  if (!payload?.json) throw new Error("the message lacks its JSON payload");
  return JSON.parse(asBuffer(payload.json).toString()) as T;
}
