import type { ClusterConfig } from "#cluster/config";
import type { ImageRule } from "#cluster/image-rules";
import { STAND_IN_IMAGE } from "#cluster/stand-in";
import type { ProfileText } from "#cluster/stand-in-profile";
import { BUILT_INS, type BuiltIn } from "./built-ins.ts";
import { baseNameOf, matchesImage, parseImageName } from "./image-name.ts";

export type Resolution =
  | BuiltIn
  | { readonly type: "mapped"; readonly rule: ImageRule; readonly command: readonly string[] }
  | { readonly type: "stand-in"; readonly settings: ProfileText }
  | { readonly type: "missing" };

export function resolveImage(
  image: string,
  { images, unknownImages }: Pick<ClusterConfig, "images" | "unknownImages">,
): Resolution {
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
