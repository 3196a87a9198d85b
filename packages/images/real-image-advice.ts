import { shellWord } from "#base/shell-word";
import { listInWords } from "#base/words";
import { parseImageName } from "./image-name.ts";
import { isStandInName } from "./resolve.ts";

/** What else keeps a real image from running, apart from its absence from the store. */
export interface Obstacles {
  readonly hasRule?: boolean;
  readonly lacksNamespaces?: boolean;
}

/** Says how to run the real images in place of their stand-ins. Undefined if the stand-in was asked for by its name. */
export function realImageAdvice(
  images: readonly string[],
  { hasRule, lacksNamespaces }: Obstacles = {},
): string | undefined {
  const names = [...new Set(images)].filter((image) => !isStandInName(parseImageName(image)));
  if (names.length === 0) return undefined;
  const steps = [
    ...(lacksNamespaces ? ["use a cluster with namespaces"] : []),
    ...(hasRule ? ["remove any standIn rule"] : []),
    `run \`kubedrill image pull ${names.map(shellWord).join(" ")}\``,
  ];
  return `To use the real ${names.length > 1 ? "images" : "image"}, ${listInWords(steps, "and")}`;
}

/** The same advice for a stand-in in a running cluster, as the end of a sentence. A container keeps its image. */
export function adviceForContainer(image: string, obstacles?: Obstacles): string {
  const advice = realImageAdvice([image], obstacles);
  return advice === undefined ? "" : `; ${advice.replace(/^T/, "t")}, then replace the pod`;
}
