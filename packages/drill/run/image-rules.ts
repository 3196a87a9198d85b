import type { Drill } from "../file/drill.ts";
import { unmatchedRules } from "../manifests/unmatched-rules.ts";
import type { Timeline } from "#record/record";

/** A rule that matched nothing is a warning. It is a doubt if the image that it was meant for ran as a stand-in. */
export function imageRuleProblems(
  { cluster, images }: Pick<Drill, "cluster" | "images">,
  { pods }: Timeline,
): { readonly warnings: string[]; readonly doubts: string[] } {
  const containers = pods.flatMap((pod) => pod.containers);
  const seen = [...new Set([...images, ...containers.map(({ image }) => image)])];
  const [warnings, doubts]: [string[], string[]] = [[], []];
  for (const { match, nearest, meantForNearest, shadowedBy } of unmatchedRules(cluster.images ?? [], seen)) {
    const problem = `the image rule for ${match} matched nothing${shadowedBy === undefined ? "" : `, as the rule for ${shadowedBy} comes first`}`;
    if (
      meantForNearest &&
      containers.some(({ image, program }) => image === nearest && program === "stand-in")
    )
      doubts.push(
        `${problem}, and ${nearest} ran as a stand-in${shadowedBy === undefined ? "; did you mean that image?" : ""}`,
      );
    else warnings.push(`${problem}${nearest === undefined ? "" : `; the nearest image is ${nearest}`}`);
  }
  return { warnings, doubts };
}
