import type { Timeline } from "#record/record";
import type { Drill } from "../file/drill.ts";
import { unmatchedRules } from "../manifests/unmatched-rules.ts";

/**
 * Gives a warning for each image rule that matched nothing, or a doubt if the image that it was meant for ran as a
 * stand-in.
 */
export function imageRuleProblems(
  { cluster, images }: Pick<Drill, "cluster" | "images">,
  { pods }: Timeline,
): { readonly warnings: string[]; readonly doubts: string[] } {
  const containers = pods.flatMap((pod) => pod.containers);
  const seen = [...new Set([...images, ...containers.map(({ image }) => image)])];
  const warnings: string[] = [];
  const doubts: string[] = [];
  for (const { match, nearest, meantForNearest, shadowedBy } of unmatchedRules(cluster.images ?? [], seen)) {
    const cause = shadowedBy === undefined ? "" : `, as the rule for ${shadowedBy} comes first`;
    const problem = `the image rule for ${match} matched nothing${cause}`;
    const ranAsStandIn = containers.some(({ image, program }) => image === nearest && program === "stand-in");
    if (meantForNearest && ranAsStandIn) {
      const question = shadowedBy === undefined ? "; did you mean that image?" : "";
      doubts.push(`${problem}, and ${nearest} ran as a stand-in${question}`);
    } else {
      warnings.push(nearest === undefined ? problem : `${problem}; the nearest image is ${nearest}`);
    }
  }
  return { warnings, doubts };
}
