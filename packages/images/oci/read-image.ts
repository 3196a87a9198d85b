// The way from an index or a manifest to an image's configuration and layers, whoever holds the documents.
import { sum } from "#base/collections";
import { UserError } from "#base/errors";
import type { StoredImage } from "#protocol/messages/real-images";
import {
  digestOf,
  MAX_DOCUMENT_BYTES,
  parseConfiguration,
  parseIndexOrManifest,
  type Descriptor,
} from "./documents.ts";
import { entryForHost, requireHostPlatform } from "./platform.ts";

const MAX_NESTED_INDEXES = 8;
/** The most that an image may hold, both as it is downloaded and once its layers are decompressed. */
export const MAX_IMAGE_BYTES = 128 * 2 ** 30;

export type ImageContent = Omit<StoredImage, "name" | "origin" | "archive">;

/** Reads a document from a registry or an archive. What it gives has not been verified. */
export type ReadDocument = (descriptor: Descriptor, kind: "manifest" | "configuration") => Promise<Buffer>;

export function requireDigest(what: string, expected: string, actual: string): void {
  if (actual !== expected)
    throw new UserError(`${what} has the digest ${actual}, but should have ${expected}`);
}

export async function readVerified(
  read: ReadDocument,
  ...[descriptor, kind]: Parameters<ReadDocument>
): Promise<Buffer> {
  if (descriptor.size > MAX_DOCUMENT_BYTES)
    throw new UserError(`the ${kind} is over the limit of ${MAX_DOCUMENT_BYTES / 2 ** 20} MiB`);
  const bytes = await read(descriptor, kind);
  requireDigest(`the ${kind}`, descriptor.digest, digestOf(bytes));
  return bytes;
}

/** Reads the image for this machine, from the index or manifest that a name stands for. */
export async function readImage(top: Buffer, read: ReadDocument): Promise<ImageContent> {
  let bytes = top;
  let document = parseIndexOrManifest(bytes);
  let documentBytes = bytes.length;
  for (let depth = 0; "manifests" in document; depth++) {
    if (depth === MAX_NESTED_INDEXES) throw new UserError(`indexes are nested over ${depth} deep`);
    bytes = await readVerified(read, entryForHost(document.manifests), "manifest");
    document = parseIndexOrManifest(bytes);
    documentBytes += bytes.length;
  }

  const { config, layers } = document;
  const configuration = parseConfiguration(await readVerified(read, config, "configuration"));
  requireHostPlatform(configuration);
  const diffIds = configuration.rootfs.diff_ids;
  if (diffIds.length !== layers.length)
    throw new UserError(`the manifest has ${layers.length} layers, and the configuration ${diffIds.length}`);
  const encrypted = layers.find(({ mediaType }) => mediaType.endsWith("+encrypted"));
  if (encrypted) throw new UserError(`layer ${encrypted.digest} is encrypted`);
  const sizeBytes = documentBytes + config.size + sum(layers, ({ size }) => size);
  if (sizeBytes > MAX_IMAGE_BYTES)
    throw new UserError(`the image is over the limit of ${MAX_IMAGE_BYTES / 2 ** 30} GiB`);
  return {
    digest: digestOf(top),
    manifestDigest: digestOf(bytes),
    id: config.digest,
    sizeBytes,
    layers: layers.map(({ digest, size }, at) => ({ digest, size, diffId: diffIds[at] ?? "" })),
    config: configuration.config,
  };
}
