// Writes images as the archives that `kubedrill image load`, `ctr images import` and skopeo read.
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { parseImageName } from "#images/image-name";
import { tarOf, type TarEntry } from "./tar.ts";

export interface TestImage {
  /** Such as `example.com/shop/web:1`. */
  name: string;
  /** From the bottom up. Each is a list of entries, or a whole uncompressed tar file. */
  layers: (TarEntry[] | Buffer)[];
  /** The `config` of the image's configuration: `Entrypoint`, `Cmd`, `Env`, `User`, `WorkingDir` and so on. */
  config?: object;
  architecture?: string;
}

export const HOST_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;
export const OCI_TYPE = "application/vnd.oci.image";

export const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
export const jsonBytes = (value) => Buffer.from(JSON.stringify(value));

/** Adds a blob to `blobs`, a map from digests to bytes, and gives its descriptor. */
export function addBlob(blobs, mediaType, bytes) {
  const digest = digestOf(bytes);
  blobs.set(digest, bytes);
  return { mediaType, digest, size: bytes.length };
}

const tarsOf = ({ layers }: TestImage) =>
  layers.map((layer) => (Buffer.isBuffer(layer) ? layer : tarOf(layer)));

const configOf = ({ config = {}, architecture = HOST_ARCHITECTURE }: TestImage, tars) =>
  jsonBytes({ architecture, os: "linux", config, rootfs: { type: "layers", diff_ids: tars.map(digestOf) } });

const GZIP = { suffix: "+gzip", compress: (tar) => gzipSync(tar, { level: 1 }) };

/** Adds an image's layers, configuration and manifest to `blobs`, and gives the manifest's descriptor. */
export function addImage(blobs, image: TestImage, { suffix, compress } = GZIP) {
  const tars = tarsOf(image);
  const mediaType = `${OCI_TYPE}.manifest.v1+json`;
  const manifest = {
    schemaVersion: 2,
    mediaType,
    config: addBlob(blobs, `${OCI_TYPE}.config.v1+json`, configOf(image, tars)),
    layers: tars.map((tar) => addBlob(blobs, `${OCI_TYPE}.layer.v1.tar${suffix}`, compress(tar))),
  };
  return addBlob(blobs, mediaType, jsonBytes(manifest));
}

/** An OCI layout in a tar file, whose index lists these descriptors. */
export const layoutArchive = (blobs, manifests) =>
  tarOf([
    { path: "oci-layout", content: jsonBytes({ imageLayoutVersion: "1.0.0" }) },
    { path: "index.json", content: jsonBytes({ schemaVersion: 2, manifests }) },
    ...[...blobs].map(([digest, content]) => ({ path: `blobs/${digest.replace(":", "/")}`, content })),
  ]);

/** The annotations by which containerd and Docker name an image in an OCI archive. */
export function nameAnnotations(name) {
  const { repository, version } = parseImageName(name);
  return {
    "io.containerd.image.name": repository + version,
    "org.opencontainers.image.ref.name": version.slice(1),
  };
}

export function ociArchive(...images: TestImage[]): Buffer {
  const blobs = new Map();
  const manifests = images.map((image) => ({
    ...addImage(blobs, image),
    annotations: nameAnnotations(image.name),
  }));
  return layoutArchive(blobs, manifests);
}

/** What `docker save` wrote before Docker 25, and `podman save` writes. */
export function dockerArchive(...images: TestImage[]): Buffer {
  const files = new Map();
  const add = (suffix, content) => {
    const path = digestOf(content).slice("sha256:".length) + suffix;
    files.set(path, content);
    return path;
  };
  const manifest = images.map((image) => {
    const tars = tarsOf(image);
    return {
      Config: add(".json", configOf(image, tars)),
      RepoTags: [image.name],
      Layers: tars.map((tar) => add("/layer.tar", tar)),
    };
  });
  files.set("manifest.json", jsonBytes(manifest));
  return tarOf([...files].map(([path, content]) => ({ path, content })));
}
