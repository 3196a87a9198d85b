import { createHash } from "node:crypto";
import { STAND_IN_IMAGE } from "#protocol/messages/stand-in";
import type { ClusterConfig } from "#protocol/settings/cluster-config";
import type { ImageRule } from "#protocol/settings/image-rules";
import type { ProfileText } from "#protocol/settings/stand-in-profile";
import { RpcCode, RpcError } from "#transport/rpc";
import { BUILT_INS, type BuiltIn } from "./built-ins.ts";
import { baseNameOf, matchesImage, parseImageName } from "./image-name.ts";

export type Resolution =
  | BuiltIn
  | { readonly type: "mapped"; readonly rule: ImageRule; readonly command: readonly string[] }
  | { readonly type: "stand-in"; readonly settings: ProfileText }
  | { readonly type: "missing" };

export type ImageSettings = Pick<ClusterConfig, "images" | "unknownImages">;

export function resolveImage(image: string, { images, unknownImages }: ImageSettings): Resolution {
  const name = parseImageName(image);
  const isStandIn = matchesImage(STAND_IN_IMAGE, name);
  const rule = images.find(({ match, missing }) => !(missing && isStandIn) && matchesImage(match, name));
  if (rule?.command) return { type: "mapped", rule, command: rule.command };
  if (rule?.standIn) return { type: "stand-in", settings: rule.standIn };
  if (rule) return { type: "missing" };

  const builtIn = BUILT_INS.get(baseNameOf(name));
  if (builtIn) return builtIn;
  return isStandIn || unknownImages === "stand-in" ? { type: "stand-in", settings: {} } : { type: "missing" };
}

/** Throws NOT_FOUND, in containerd's words. */
export function requireImage(
  image: string,
  settings: ImageSettings,
): Exclude<Resolution, { type: "missing" }> {
  const resolution = resolveImage(image, settings);
  if (resolution.type !== "missing") return resolution;
  const { repository, version } = parseImageName(image);
  const name = repository + version;
  throw new RpcError(
    RpcCode.NOT_FOUND,
    `rpc error: code = NotFound desc = failed to pull and unpack image "${name}": ` +
      `failed to resolve reference "${name}": ${name}: not found`,
  );
}

export interface PulledImage extends Pick<ProfileText, "listens" | "paths"> {
  readonly id: string;
  readonly standIn: boolean;
}

/** Throws NOT_FOUND. */
export function pulledImage(image: string, settings: ImageSettings): PulledImage {
  const resolution = requireImage(image, settings);
  const standIn = resolution.type === "stand-in";
  const { listens, paths }: ProfileText = standIn ? resolution.settings : {};
  const { repository, version } = parseImageName(image);
  const digest = createHash("sha256").update(repository).update(version).digest("hex");
  return { id: version.split("@")[1] ?? `sha256:${digest}`, standIn, listens, paths };
}
