// Writes the stand-in as an image archive: its script, the Node.js that runs this command, and that one's libraries.
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { UserError } from "#base/errors";
import { fullNameOf, parseImageName } from "#images/image-name";
import { STAND_IN_COMMAND, STAND_IN_SCRIPT } from "#protocol/messages/stand-in-image";
import { HOST_ARCHITECTURE } from "#protocol/settings/node-traits";

const MEDIA = "application/vnd.oci.image";
/** glibc before 2.34 loads these when a name is first looked up. */
const RESOLVER_LIBRARIES = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];

/** Contents by absolute path. */
export type ImageFiles = ReadonlyMap<string, Buffer>;

/** The same files give the same bytes, and so the same digest. */
function tarOf(files: Iterable<readonly [string, Buffer]>, folders: readonly string[] = []): Promise<Buffer> {
  const archive = pack();
  const mtime = new Date(0);
  for (const name of folders)
    archive.entry({ name: name.slice(1), type: "directory", mode: name === "/tmp" ? 0o1777 : 0o755, mtime });
  for (const [name, content] of files)
    archive.entry({ name: name.replace(/^\//, ""), mode: 0o755, mtime }, content);
  archive.finalize();
  return buffer(archive);
}

const parentsOf = (path: string): string[] =>
  dirname(path) === "/" ? [] : [...parentsOf(dirname(path)), dirname(path)];

/** The files of built-in modules that a distribution's Node.js, such as Debian's, reads when it starts. */
export const sharedBuiltInsOf = (defines: readonly string[]): string[] =>
  defines.flatMap((define) => /^NODE_SHARED_BUILTIN_\w+_PATH=(.+)$/.exec(define)?.[1] ?? []);

/** Node.js and the libraries that it has loaded. They go in one folder, apart from the loader, whose path is fixed. */
function filesOfNode(): ImageFiles {
  if (process.platform !== "linux") {
    throw new UserError(
      "this Node.js cannot be copied into an image, which needs a build for Linux; docs/real-clusters.md has a Dockerfile",
    );
  }
  const { sharedObjects } = process.report.getReport() as unknown as { sharedObjects: string[] };
  const loaded = sharedObjects.filter((path) => path.startsWith("/") && !path.endsWith(".node"));
  const resolvers = loaded
    .filter((path) => basename(path) === "libc.so.6")
    .flatMap((libc) => RESOLVER_LIBRARIES.map((name) => join(dirname(libc), name)));
  const placeOf = (path: string): string =>
    basename(path).startsWith("ld-") ? path : `/kubedrill/lib/${basename(path)}`;
  return new Map([
    ["/kubedrill/bin/node", readFileSync(process.execPath)],
    ...sharedBuiltInsOf(process.config.target_defaults.defines).map(
      (path) => [path, readFileSync(path)] as const,
    ),
    ...[...loaded, ...resolvers.filter((path) => existsSync(path))].map(
      (path) => [placeOf(path), readFileSync(path)] as const,
    ),
  ]);
}

/** An OCI archive, which `docker load` reads too, of Node.js and these files. */
export async function nodeImage(name: string, command: readonly string[], own: ImageFiles): Promise<Buffer> {
  const blobs = new Map<string, Buffer>();
  const add = (
    type: string,
    content: Buffer | object,
  ): { mediaType: string; digest: string; size: number } => {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const hash = createHash("sha256").update(bytes).digest("hex");
    blobs.set(`blobs/sha256/${hash}`, bytes);
    return { mediaType: `${MEDIA}.${type}`, digest: `sha256:${hash}`, size: bytes.length };
  };
  const layers = [];
  for (const files of [filesOfNode(), own]) {
    const folders = [...new Set(["/tmp", ...[...files.keys()].flatMap(parentsOf)])];
    layers.push(add("layer.v1.tar", await tarOf(files, folders)));
  }
  const config = add("config.v1+json", {
    architecture: HOST_ARCHITECTURE,
    os: "linux",
    config: { Entrypoint: command, Env: ["PATH=/kubedrill/bin", "LD_LIBRARY_PATH=/kubedrill/lib"] },
    rootfs: { type: "layers", diff_ids: layers.map(({ digest }) => digest) },
  });
  const manifest = add("manifest.v1+json", {
    schemaVersion: 2,
    mediaType: `${MEDIA}.manifest.v1+json`,
    config,
    layers,
  });
  const parsed = parseImageName(name);
  const fullName = fullNameOf(parsed);
  const annotations = {
    "io.containerd.image.name": fullName,
    "org.opencontainers.image.ref.name": parsed.version.slice(1),
  };
  const pathOf = ({ digest }: { digest: string }): string => `blobs/${digest.replace(":", "/")}`;
  const documents = {
    "oci-layout": { imageLayoutVersion: "1.0.0" },
    "index.json": { schemaVersion: 2, manifests: [{ ...manifest, annotations }] },
    "manifest.json": [{ Config: pathOf(config), RepoTags: [fullName], Layers: layers.map(pathOf) }],
  };
  return tarOf([
    ...Object.entries(documents).map(([path, value]) => [path, Buffer.from(JSON.stringify(value))] as const),
    ...blobs,
  ]);
}

export function standInImage(name: string, distDirectory: string): Promise<Buffer> {
  if (!/^[a-z0-9][a-z0-9._:/-]*?(:\w[\w.-]*)?$/.test(name))
    throw new UserError(`${JSON.stringify(name)} is not an image's name with a tag`);
  const script = readFileSync(join(distDirectory, "images", "stand-in.cjs"));
  return nodeImage(name, STAND_IN_COMMAND, new Map([[STAND_IN_SCRIPT, script]]));
}
