// Decodes Kubernetes' protobuf into the equivalent JSON. Replies are always JSON, so there is no encoder.
import protobuf from "protobufjs/minimal.js";
import { isJsonObject, type JsonObject } from "#kube/json";
import { asBuffer } from "#transport/rpc";
import { checkDepth, DecodeError, setOwn } from "./json.ts";
import { findKind, perStruct, type Field } from "./struct.ts";

const MAGIC = Buffer.from("k8s\0");
const VARINT = 0;
const FIXED_64 = 1;
const LENGTH_DELIMITED = 2;
/** Go's zero time, which means "unset", in seconds from 1970. */
const GO_ZERO_TIME = -62_135_596_800;

type WireValue = number | Buffer;

function* wireFields(bytes: Buffer): Generator<[number, WireValue]> {
  const reader = protobuf.Reader.create(bytes);
  while (reader.pos < reader.len) {
    const tag = reader.uint32();
    const number = tag >>> 3;
    const wireType = tag & 7;
    if (wireType === VARINT) yield [number, Number(reader.int64())];
    else if (wireType === FIXED_64) yield [number, reader.double()];
    else if (wireType === LENGTH_DELIMITED) yield [number, asBuffer(reader.bytes())];
    else throw new DecodeError(`unexpected wire type ${wireType}`);
  }
}

function bytesOf(value: WireValue | undefined): Buffer {
  if (typeof value === "number") throw new DecodeError("found a number where bytes belong");
  return value ?? Buffer.alloc(0);
}

function numberOf(value: WireValue = 0): number {
  if (typeof value !== "number") throw new DecodeError("found bytes where a number belongs");
  return value;
}

const textOf = (value: WireValue | undefined): string => bytesOf(value).toString();

/** Reads a small message that has no repeated field, by field number. */
const partsOf = (value: WireValue | undefined): Map<number, WireValue> => new Map(wireFields(bytesOf(value)));

function timeOf(parts: Map<number, WireValue>): string | null {
  const seconds = numberOf(parts.get(1));
  if (parts.size === 0 || seconds === GO_ZERO_TIME) return null;
  const nanos = String(numberOf(parts.get(2))).padStart(9, "0");
  return `${new Date(seconds * 1000).toISOString().slice(0, 19)}.${nanos}Z`;
}

function valueOf({ type, struct }: Field, wire: WireValue | undefined, depth: number): unknown {
  if (struct) return readMessage(layoutOf(struct), bytesOf(wire), {}, depth + 1);
  switch (type) {
    case "string":
      return textOf(wire);
    case "boolean":
      return numberOf(wire) !== 0;
    case "bytes":
      return bytesOf(wire).toString("base64");
    case "strings":
      return [...wireFields(bytesOf(wire))].map(([, item]) => textOf(item));
    case "Quantity":
      return textOf(partsOf(wire).get(1)) || "0";
    case "IntOrString": {
      const parts = partsOf(wire);
      return numberOf(parts.get(1)) === 0 ? numberOf(parts.get(2)) : textOf(parts.get(3));
    }
    case "Time":
    case "MicroTime":
      return timeOf(partsOf(wire));
    case "any":
      return JSON.parse(textOf(partsOf(wire).get(1)) || "null");
    default:
      return numberOf(wire);
  }
}

/** A message's fields by number. A nested layout is a message whose fields JSON puts in its parent. */
type Layout = Map<number, Field | Layout>;

const layoutOf = perStruct((struct): Layout => {
  const root: Layout = new Map();
  for (const field of struct.fields.values()) {
    let layout = root;
    const numbers = [...(field.proto ?? [])];
    const last = numbers.pop();
    for (const number of numbers) {
      if (!layout.has(number)) layout.set(number, new Map());
      layout = layout.get(number) as Layout;
    }
    if (last !== undefined) layout.set(last, field);
  }
  return root;
});

function readMessage(layout: Layout, bytes: Buffer, output: JsonObject, depth: number): JsonObject {
  checkDepth(depth);
  for (const [number, wire] of wireFields(bytes)) {
    const field = layout.get(number);
    if (!field) continue;
    if (field instanceof Map) {
      readMessage(field, bytesOf(wire), output, depth);
    } else if (field.shape === "list") {
      ((output[field.name] ??= []) as unknown[]).push(valueOf(field, wire, depth));
    } else if (field.shape === "map") {
      const pair = partsOf(wire);
      const map = (output[field.name] ??= {});
      if (isJsonObject(map)) setOwn(map, textOf(pair.get(1)), valueOf(field, pair.get(2), depth));
    } else {
      output[field.name] = valueOf(field, wire, depth);
    }
  }
  return output;
}

/** Decodes a protobuf body, and throws if it is malformed. */
export function parseProtobuf(body: Buffer): JsonObject {
  if (!body.subarray(0, MAGIC.length).equals(MAGIC)) {
    throw new DecodeError("provided data does not appear to be a protobuf message");
  }
  const envelope = partsOf(body.subarray(MAGIC.length));
  const typeMeta = partsOf(envelope.get(1));
  const apiVersion = textOf(typeMeta.get(1));
  const kind = textOf(typeMeta.get(2));
  // DeleteOptions belongs to every group.
  const struct = findKind(kind === "DeleteOptions" ? "v1" : apiVersion, kind);
  if (!struct) throw new DecodeError(`no kind "${kind}" is registered for version "${apiVersion}"`);
  return readMessage(layoutOf(struct), bytesOf(envelope.get(2)), { apiVersion, kind }, 0);
}
