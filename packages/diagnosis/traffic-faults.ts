// The faults on traffic and on API calls that are in force on an object's pods, or on a node.
import { identityOf, targetMeans } from "#faults/pod-targets";
import { describeFault } from "#faults/request";
import { impactText, isInForce, type RuleRecord } from "#faults/rules";
import { DNS_TARGET, objectTargetOf } from "#faults/targets";
import { argumentsOf, remedyOf } from "#faults/written-request";
import { controllerOf } from "#kube/meta";
import { hasLabels } from "#kube/selectors";
import type { KubeObject, Pod, Service } from "#kube/types";
import { ZONE_LABEL } from "#kube/node-affinity";
import { warning, type Finding } from "./finding.ts";
import type { SnapshotView } from "./snapshot-view.ts";

function podsOf(view: SnapshotView, kind: string, object: KubeObject): readonly Pod[] {
  if (kind === "Node") return view.podsOn(object.metadata.name);
  const { name, uid } = object.metadata;
  const selector = kind === "Service" ? (object as Service).spec.selector : undefined;
  return view.inNamespaceOf("pods", object).filter((pod) => {
    if (selector) return hasLabels(selector, pod.metadata.labels);
    const isOwned = controllerOf(pod)?.uid === uid || identityOf(pod.metadata).owner === `${kind}/${name}`;
    return isOwned || pod.metadata.uid === uid;
  });
}

function namesNode(view: SnapshotView, target: string, name = ""): boolean {
  const zone = view.named("nodes", { name })?.metadata.labels?.[ZONE_LABEL];
  return target === `node/${name}` || target === `zone/${zone}`;
}

function namesPod(view: SnapshotView, target: string, { metadata, spec }: Pod): boolean {
  const object = objectTargetOf(target);
  if (!object) return namesNode(view, target, spec.nodeName);
  if (object.kind === "ServiceAccount")
    return object.namespace === metadata.namespace && object.name === spec.serviceAccountName;
  return targetMeans(object, identityOf(metadata), view.named("services", object)?.spec.selector);
}

/** Such a fault is a warning: the object may well be in its desired state while its traffic suffers. */
export function trafficFaultFindings(view: SnapshotView, kind: string, object: KubeObject): Finding[] {
  const rules = (view.snapshot.rules ?? []).filter(isInForce);
  const pods = rules.length > 0 ? podsOf(view, kind, object) : [];
  const isNamed = (target: string): boolean =>
    (kind === "Node" && namesNode(view, target, object.metadata.name)) ||
    pods.some((pod) => namesPod(view, target, pod));
  const applies = ({ target, options: { from } }: RuleRecord): boolean =>
    isNamed(target) || (from === undefined ? target === DNS_TARGET && pods.length > 0 : isNamed(from));
  return rules
    .filter(applies)
    .map((rule) =>
      warning(
        "traffic-fault",
        `Its ${rule.enforcer === "api" ? "API calls have" : "traffic has"} a fault: ${describeFault(rule)}`,
        [`it has struck ${impactText(rule)}`],
        [`Run \`kubedrill ${argumentsOf(remedyOf(rule)).join(" ")}\`.`],
      ),
    );
}
