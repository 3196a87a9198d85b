// What the cluster file and the built-ins say of an image's name.
import { createHash } from "node:crypto";
import { STAND_IN_IMAGE } from "#protocol/messages/stand-in";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import type { ImageRule } from "#protocol/settings/image-rules";
import type { ProfileText } from "#protocol/settings/stand-in-profile";
import { RpcCode, RpcError } from "#transport/rpc";
import { builtInUserOf } from "./built-in-users.ts";
import { builtInFor, type BuiltIn } from "./built-ins.ts";
import { matchesImage, parseImageName, type ImageName } from "./image-name.ts";

export type ImageSettings = Pick<ClusterConfig, "images" | "unknownImages">;

/** An image to look up, with the first rule of the cluster file that matches it. */
export interface ImageQuery {
  readonly name: ImageName;
  readonly rule?: ImageRule;
}

/** Matches an image against the cluster file's rules. Undefined if a rule says that the image is missing. */
export function imageQueryOf(image: string, { images }: ImageSettings): ImageQuery | undefined {
  const name = parseImageName(image);
  const isStandIn = matchesImage(STAND_IN_IMAGE, name);
  const rule = images.find(({ match, missing }) => !(missing && isStandIn) && matchesImage(match, name));
  const isMissing = rule !== undefined && !rule.command && !rule.standIn;
  return isMissing ? undefined : { name, rule };
}

/** Whether the stand-in runs for an image that nothing else provides. */
export const fallsBackToStandIn = (
  name: ImageName,
  { unknownImages }: Pick<ImageSettings, "unknownImages">,
): boolean => unknownImages === "stand-in" || matchesImage(STAND_IN_IMAGE, name);

export type Resolution =
  | BuiltIn
  | { readonly type: "mapped"; readonly rule: ImageRule; readonly command: readonly string[] }
  | { readonly type: "stand-in"; readonly settings: ProfileText }
  | { readonly type: "missing" };

/** Says what a node would run for an image, for callers that start nothing, such as `check`. */
export function resolveImage(image: string, settings: ImageSettings): Resolution {
  const query = imageQueryOf(image, settings);
  if (!query) return { type: "missing" };
  const { name, rule } = query;
  if (rule?.command) return { type: "mapped", rule, command: rule.command };
  if (rule?.standIn) return { type: "stand-in", settings: rule.standIn };
  const builtIn = builtInFor(name);
  if (builtIn) return builtIn;
  return fallsBackToStandIn(name, settings) ? { type: "stand-in", settings: {} } : { type: "missing" };
}

/** The error for a missing image, worded as containerd words it. */
export function imageNotFound(image: string): RpcError {
  const { repository, version } = parseImageName(image);
  const name = repository + version;
  return new RpcError(
    RpcCode.NOT_FOUND,
    `rpc error: code = NotFound desc = failed to pull and unpack image "${name}": ` +
      `failed to resolve reference "${name}": ${name}: not found`,
  );
}

/** Resolves an image, and throws NOT_FOUND if it is missing. */
export function requireImage(
  image: string,
  settings: ImageSettings,
): Exclude<Resolution, { type: "missing" }> {
  const resolution = resolveImage(image, settings);
  if (resolution.type === "missing") throw imageNotFound(image);
  return resolution;
}

/** The answer to PullImage. */
export interface PulledImage extends Pick<ProfileText, "listens" | "paths"> {
  readonly id: string;
  readonly standIn: boolean;
  readonly user?: string;
}

/** The ID of an image that has no content: the digest in its name, or else a hash of the name. */
export function imageIdOf({ repository, version }: ImageName): string {
  return (
    version.split("@")[1] ?? `sha256:${createHash("sha256").update(repository).update(version).digest("hex")}`
  );
}

export const pulledStandIn = (name: ImageName, { listens, paths }: ProfileText): PulledImage => ({
  id: imageIdOf(name),
  standIn: true,
  listens,
  paths,
});

/** Answers PullImage for a node that starts nothing, or throws NOT_FOUND. */
export function pulledImage(image: string, settings: ImageSettings): PulledImage {
  const resolution = requireImage(image, settings);
  const name = parseImageName(image);
  return resolution.type === "stand-in"
    ? pulledStandIn(name, resolution.settings)
    : {
        id: imageIdOf(name),
        standIn: false,
        user: resolution.type === "mapped" ? undefined : builtInUserOf(name),
      };
}
