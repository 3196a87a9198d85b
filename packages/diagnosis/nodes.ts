import { plural } from "#base/words";
import { isDaemonPod, isPodActive } from "#kube/pods";
import type { Node } from "#kube/types";
import { budgetFindings } from "./budgets.ts";
import { stuck, warning, type Assessment, type Finding } from "./finding.ts";
import { lostNodeFinding } from "./node-health.ts";
import { mebibytes, quoteCondition, firstNames } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

function pressureFindings(view: SnapshotView, node: Node): Finding[] {
  const users = view
    .podsOn(node.metadata.name)
    .flatMap((pod) =>
      pod.spec.containers.flatMap(({ name, resources }) => {
        const bytes = view.reading(pod, name)?.memoryBytes;
        const request = resources?.requests?.memory ?? "nothing";
        return bytes
          ? [{ bytes, text: `${pod.metadata.name} uses ${mebibytes(bytes)} and requests ${request}` }]
          : [];
      }),
    )
    .sort((a, b) => b.bytes - a.bytes);
  return (node.status.conditions ?? [])
    .filter(({ type, status }) => type.endsWith("Pressure") && status === "True")
    .map((condition) =>
      stuck(
        "node-pressure",
        `The node is under ${condition.type}, so it evicts pods and refuses some new ones`,
        [
          quoteCondition(condition),
          ...(condition.type === "MemoryPressure" ? users.slice(0, 3).map(({ text }) => text) : []),
        ],
        [
          "Give its pods requests and limits that match their use. The condition outlasts its cause by some minutes.",
        ],
      ),
    );
}

export function diagnoseNode(view: SnapshotView, node: Node): Assessment {
  const { name } = node.metadata;
  const pods = view.podsOn(name).filter(isPodActive);
  const lost = lostNodeFinding(view, node);
  const findings = lost ? [lost] : pressureFindings(view, node);
  if (node.spec.unschedulable) {
    const left = pods.filter((pod) => !isDaemonPod(pod));
    const evidence = left.length > 0 && `still on it: ${firstNames(left.map((pod) => pod.metadata.name))}`;
    findings.push(
      ...budgetFindings(view, left),
      warning(
        "cordoned",
        "The node is cordoned, so it takes no new pod",
        [evidence],
        [`Run \`kubectl uncordon ${name}\`.`],
      ),
    );
  }
  return { standing: `it holds ${plural(pods.length, "pod")}`, findings };
}
