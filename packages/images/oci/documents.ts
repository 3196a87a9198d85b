// The JSON documents of the OCI image specification, and Docker's older ones, which have the same fields.
import { createHash, type Hash } from "node:crypto";
import { z } from "zod";
import { messageOf, UserError } from "#base/errors";
import type { RunConfig } from "#protocol/messages/real-images";

/** The most that an index, a manifest or a configuration may hold. Registries take manifests of up to 4 MiB. */
export const MAX_DOCUMENT_BYTES = 16 * 2 ** 20;
/** Docker builds at most 127. */
const MAX_LAYERS = 1024;

export const OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json";
export const OCI_CONFIG = "application/vnd.oci.image.config.v1+json";
export const MANIFEST_TYPES = [
  "application/vnd.oci.image.index.v1+json",
  OCI_MANIFEST,
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
];
/** Old versions of Docker and Quay wrote the last two. */
const CONFIG_TYPES = [
  OCI_CONFIG,
  "application/vnd.docker.container.image.v1+json",
  "application/octet-stream",
  "",
];

export const newDigester = (): Hash => createHash("sha256");
export const digestFrom = (digester: Hash): string => `sha256:${digester.digest("hex")}`;
export const digestOf = (bytes: Uint8Array): string => digestFrom(newDigester().update(bytes));

/** A digest becomes a file's name and a part of a URL, so nothing else may pass for one. */
const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/, "must be a sha256 digest");

const platform = z.object({ os: z.string(), architecture: z.string(), variant: z.string().nullish() });

const descriptor = z.object({
  mediaType: z.string().default(""),
  digest,
  size: z.number().int().nonnegative(),
  platform: platform.nullish(),
  annotations: z.record(z.string(), z.string()).nullish(),
});

/** Go writes an empty list as null. */
const listOf = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((list) => list ?? []);

const word = z.string().refine((text) => !text.includes("\0"), "must not contain a NUL character");
const optionalWord = word.nullish().transform((text) => text ?? "");

const index = z.object({ manifests: listOf(descriptor) });

const manifest = z.object({
  config: descriptor,
  layers: listOf(descriptor).refine(({ length }) => length <= MAX_LAYERS, `must be at most ${MAX_LAYERS}`),
});

const runConfig = z
  .object({
    User: optionalWord,
    Env: listOf(word),
    Entrypoint: listOf(word),
    Cmd: listOf(word),
    WorkingDir: optionalWord,
    StopSignal: optionalWord,
    Volumes: z.record(word, z.unknown()).nullish(),
  })
  .transform((config): RunConfig => ({
    user: config.User,
    env: config.Env,
    entrypoint: config.Entrypoint,
    cmd: config.Cmd,
    workingDir: config.WorkingDir,
    stopSignal: config.StopSignal,
    volumes: Object.keys(config.Volumes ?? {}),
  }));

const configuration = platform.extend({
  config: z.preprocess((config) => config ?? {}, runConfig),
  rootfs: z.object({ diff_ids: listOf(digest) }),
});

/** The manifest.json of `docker save`. Its paths are those of other files in the archive. */
const dockerArchive = z.array(
  z.object({ Config: z.string(), RepoTags: listOf(z.string()), Layers: listOf(z.string()) }),
);

export type Platform = z.output<typeof platform>;
export type Descriptor = z.output<typeof descriptor>;
export type Index = z.output<typeof index>;
export type Manifest = z.output<typeof manifest>;
export type Configuration = z.output<typeof configuration>;

function jsonOf(what: string, bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString("utf8").replace(/^\uFEFF/, ""));
  } catch (error) {
    throw new UserError(`${what} is not JSON: ${messageOf(error)}`);
  }
}

function checked<T>(what: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new UserError(
    `${what} is not valid: ${[issue?.path.join("."), issue?.message].filter(Boolean).join(": ")}`,
  );
}

const parser =
  <T>(what: string, schema: z.ZodType<T>) =>
  (bytes: Buffer): T =>
    checked(what, schema, jsonOf(what, bytes));

export const parseLayoutIndex = parser("index.json", index);
export const parseDockerArchive = parser("manifest.json", dockerArchive);
export const parseConfiguration = parser("the image's configuration", configuration);

/** Tells an index from a manifest by its fields, as `mediaType` is optional in both. */
export function parseIndexOrManifest(bytes: Buffer): Index | Manifest {
  const value = jsonOf("the manifest", bytes);
  const has = (key: string): boolean => typeof value === "object" && value !== null && key in value;
  if (has("fsLayers"))
    throw new UserError("the manifest is of Docker's schema 1, which containerd no longer reads either");
  if (has("manifests") && has("layers")) throw new UserError("the manifest has both manifests and layers");
  if (has("manifests")) return checked("the index", index, value);
  const parsed = checked("the manifest", manifest, value);
  const { mediaType } = parsed.config;
  if (!CONFIG_TYPES.includes(mediaType)) throw new UserError(`this is not an image, but ${mediaType}`);
  return parsed;
}
