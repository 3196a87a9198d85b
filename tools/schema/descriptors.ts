import { readFileSync } from "node:fs";
import { constants, inflateRawSync } from "node:zlib";
import protobuf from "protobufjs";

interface ProtoField {
  readonly name: string;
  readonly number: number;
  readonly typeName: string;
  readonly options?: { readonly nullable?: boolean } | null;
}

interface ProtoFile {
  readonly name: string;
  readonly package: string;
  readonly messages: readonly { readonly name: string; readonly fields: readonly ProtoField[] }[];
}

const FileDescriptor = protobuf
  .parse(
    `syntax = "proto2";
     message Options { optional bool nullable = 65001 [default = true]; }
     message Field {
       optional string name = 1; optional int32 number = 3;
       optional string type_name = 6; optional Options options = 8;
     }
     message Message { optional string name = 1; repeated Field fields = 2; }
     message File { optional string name = 1; optional string package = 2; repeated Message messages = 4; }`,
  )
  .root.lookupType("File");

const GZIP_HEADER = Buffer.from("1f8b08000000000002ff", "hex");
const LARGEST_DESCRIPTOR_BYTES = 200_000;

/** Reads the gzipped protobuf descriptors that Go embeds in kube-apiserver, by full message name. */
export function embeddedMessages(binaryPath: string): Map<string, readonly ProtoField[]> {
  const binary = readFileSync(binaryPath);
  const messages = new Map<string, readonly ProtoField[]>();
  for (let at = binary.indexOf(GZIP_HEADER); at >= 0; at = binary.indexOf(GZIP_HEADER, at + 1)) {
    const file = decodeFile(binary.subarray(at + GZIP_HEADER.length, at + LARGEST_DESCRIPTOR_BYTES));
    if (!file?.package.startsWith("k8s.io.")) continue;
    for (const { name, fields } of file.messages) messages.set(`.${file.package}.${name}`, fields);
  }
  return messages;
}

function decodeFile(deflated: Buffer): ProtoFile | undefined {
  try {
    const bytes = inflateRawSync(deflated, { finishFlush: constants.Z_SYNC_FLUSH });
    return FileDescriptor.decode(bytes) as unknown as ProtoFile;
  } catch {
    // The binary embeds other gzipped data too.
    return undefined;
  }
}
