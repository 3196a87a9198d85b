import { isNearMiss } from "#input/near-miss";
import { isPodActive, isPodReady, longRunningContainers } from "#kube/pods";
import { hasLabels } from "#kube/selectors";
import type { Deployment, KubeObject, Labels, Pod, Service } from "#kube/types";
import { componentFindings } from "./components.ts";
import { asWarning, isStuck, pathStepOf, stuck, waiting, warning } from "./finding.ts";
import type { Assessment, Finding } from "./finding.ts";
import { inboundFindings } from "./network-policies.ts";
import { readinessText } from "./owners.ts";
import { labelsText, firstNames } from "./phrases.ts";
import { podFindings } from "./pods.ts";
import type { Source } from "./snapshot.ts";
import type { SnapshotView } from "./snapshot-view.ts";

const WORKLOAD_SOURCES = ["deployments", "statefulSets", "daemonSets"] as const;

function emptySelection(view: SnapshotView, service: Service, selector: Labels): Finding {
  const wanted = `its selector is ${labelsText(selector)}`;
  const owner = WORKLOAD_SOURCES.flatMap((source) =>
    view.inNamespaceOf(source, service).map((workload) => ({ source, workload })),
  ).find(({ workload }) => hasLabels(selector, workload.spec.template.metadata?.labels));
  if (owner) {
    const target = `${owner.source.toLowerCase().slice(0, -1)}/${owner.workload.metadata.name}`;
    const evidence = [wanted, `${target} matches it, and has no pod`];
    return stuck("selects-nothing", "The Service selects no pod", evidence, [
      `Ask \`kubedrill why ${target}\`.`,
    ]);
  }
  const similarity = ({ metadata: { labels = {} } }: Pod): number =>
    Object.entries(selector).reduce(
      (total, [key, value]) => total + Number(key in labels) + Number(Object.values(labels).includes(value)),
      0,
    );
  const [nearest] = view.inNamespaceOf("pods", service).toSorted((a, b) => similarity(b) - similarity(a));
  const near = nearest
    ? `the nearest pod, ${nearest.metadata.name}, has ${labelsText(nearest.metadata.labels) || "no labels"}`
    : "its namespace has no pods";
  const change = "Match spec.selector to the labels of the pod template, in the same namespace.";
  return stuck("selects-nothing", "The Service selects no pod", [wanted, near], [change]);
}

/** The warnings on Services that select nothing, and that have a workload's name or nearly its labels. */
export function missedServiceFindings(view: SnapshotView, source: Source, workload: KubeObject): Finding[] {
  if (!WORKLOAD_SOURCES.some((each) => each === source)) return [];
  const labelsOf = (object: KubeObject): Labels =>
    (object as Deployment).spec.template.metadata?.labels ?? {};
  const labels = labelsOf(workload);
  const isNear = (written: string, actual: string): boolean =>
    written === actual || isNearMiss(written, actual);
  return view.inNamespaceOf("services", workload).flatMap((service) => {
    const { selector = {}, type } = service.spec;
    if (type === "ExternalName" || hasLabels(selector, labels)) return [];
    const isMeant =
      service.metadata.name === workload.metadata.name ||
      Object.entries(selector).every(([key, value]) =>
        Object.entries(labels).some(([ownKey, ownValue]) => isNear(key, ownKey) && isNear(value, ownValue)),
      );
    const selectsOthers = (): boolean =>
      view.inNamespaceOf("pods", service).some(({ metadata }) => hasLabels(selector, metadata.labels)) ||
      WORKLOAD_SOURCES.some((each) =>
        view.inNamespaceOf(each, service).some((other) => hasLabels(selector, labelsOf(other))),
      );
    if (!isMeant || selectsOthers()) return [];
    const finding = warning(
      "selects-nothing",
      `Service ${service.metadata.name} selects no pod, so every request to it is refused`,
      [`its selector is ${labelsText(selector)}`, `these pods have ${labelsText(labels)}`],
      ["Match the Service's spec.selector to the labels of the pod template."],
    );
    return [{ ...finding, path: [pathStepOf("service", service)] }];
  });
}

function portFindings({ spec }: Service, pods: readonly Pod[]): Finding[] {
  const declared = pods.flatMap((pod) => longRunningContainers(pod.spec).flatMap(({ ports = [] }) => ports));
  const names = declared.map(({ name, containerPort }) => `${containerPort}${name ? ` (${name})` : ""}`);
  const evidence = `its pods declare ${firstNames([...new Set(names)], 6) || "no port"}`;
  return (spec.ports ?? []).flatMap(({ port, targetPort = port }) => {
    if (declared.some(({ name, containerPort }) => targetPort === name || targetPort === containerPort))
      return [];
    // A program may listen on a number that it does not declare, but a name must be declared.
    const isNamed = typeof targetPort === "string";
    if (!isNamed && declared.length === 0) return [];
    const summary = `Port ${port} leads to targetPort ${targetPort}, which no pod declares`;
    const change = "Set targetPort to the port that the app listens on.";
    return [(isNamed ? stuck : warning)("wrong-port", summary, [evidence], [change])];
  });
}

export function diagnoseService(view: SnapshotView, service: Service): Assessment {
  const { selector = {}, type, externalName, publishNotReadyAddresses } = service.spec;
  if (type === "ExternalName") return { standing: `it is an alias of ${externalName}`, findings: [] };
  const components = [
    ...componentFindings(view, "proxy"),
    ...componentFindings(view, "controllers").map(asWarning),
  ];
  if (Object.keys(selector).length === 0) {
    const summary = "The Service has no selector, so it leads only to EndpointSlices that you write";
    return { standing: "it has no selector", findings: [...components, warning("selects-nothing", summary)] };
  }
  const pods = view
    .inNamespaceOf("pods", service)
    .filter((pod) => isPodActive(pod) && hasLabels(selector, pod.metadata.labels));
  if (pods.length === 0) {
    return {
      standing: "it has no endpoints",
      findings: [...components, emptySelection(view, service, selector)],
    };
  }
  const causes = podFindings(view, pods);
  const findings = [
    ...components,
    ...portFindings(service, pods),
    ...(view.network ? inboundFindings(view.network, service) : []),
  ];
  if (publishNotReadyAddresses || pods.some(isPodReady)) {
    // A pod that is shown as ready gets requests, even if it cannot serve them.
    const routed = new Set(pods.filter(isPodReady).map(({ metadata }) => `pod/${metadata.name}`));
    findings.push(...causes.map((each) => (routed.has(each.path[0] ?? "") ? each : asWarning(each))));
  } else {
    const summary = "None of its pods is ready, so requests are refused";
    findings.push(...causes, (causes.some(isStuck) ? stuck : waiting)("no-ready-endpoint", summary));
  }
  return { standing: readinessText(pods, pods.length), findings };
}
