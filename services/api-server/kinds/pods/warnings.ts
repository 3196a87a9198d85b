import type { Container, PodSpec } from "#kube/types";
import { isWholeQuantity } from "../quantities.ts";
import { inertPodFieldWarnings } from "../no-effect.ts";

const REPLACED_NODE_LABELS: ReadonlyMap<string, string> = new Map([
  ["beta.kubernetes.io/arch", 'v1.14; use "kubernetes.io/arch"'],
  ["beta.kubernetes.io/os", 'v1.14; use "kubernetes.io/os"'],
  ["beta.kubernetes.io/instance-type", 'v1.17; use "node.kubernetes.io/instance-type"'],
  ["failure-domain.beta.kubernetes.io/region", 'v1.17; use "topology.kubernetes.io/region"'],
  ["failure-domain.beta.kubernetes.io/zone", 'v1.17; use "topology.kubernetes.io/zone"'],
]);

function* nodeLabelWarning(path: string, key: string, subject = ""): Iterable<string> {
  const advice = REPLACED_NODE_LABELS.get(key);
  if (advice) yield `${path}: ${subject}deprecated since ${advice} instead`;
}

function* placementWarnings(path: string, spec: PodSpec): Iterable<string> {
  for (const key in spec.nodeSelector) yield* nodeLabelWarning(`${path}.nodeSelector[${key}]`, key);
  const nodes = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const terms = `${path}.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms`;
  for (const [i, { matchExpressions = [] }] of nodes?.nodeSelectorTerms.entries() ?? []) {
    for (const [j, { key }] of matchExpressions.entries()) {
      yield* nodeLabelWarning(`${terms}[${i}].matchExpressions[${j}].key`, key, `${key} is `);
    }
  }
  for (const [i, { topologyKey, labelSelector }] of spec.topologySpreadConstraints?.entries() ?? []) {
    const at = `${path}.topologySpreadConstraints[${i}]`;
    yield* nodeLabelWarning(`${at}.topologyKey`, topologyKey, `${topologyKey} is `);
    if (!labelSelector) yield `${at}.labelSelector: a null labelSelector results in matching no pod`;
  }
}

function* containerWarnings(path: string, { resources, env = [] }: Container): Iterable<string> {
  for (const name of ["memory", "ephemeral-storage"]) {
    for (const side of ["limits", "requests"] as const) {
      const quantity = resources?.[side]?.[name];
      if (quantity === undefined || isWholeQuantity(quantity)) continue;
      yield `${path}.resources.${side}[${name}]: fractional byte value "${quantity}" is invalid, must be an integer`;
    }
  }
  const defined = new Set<string>();
  for (const [i, { name, value }] of env.entries()) {
    if (defined.has(name) && !value?.includes(`$(${name})`)) {
      yield `${path}.env[${i}]: hides previous definition of "${name}", which may be dropped when using apply`;
    }
    defined.add(name);
  }
}

function* portNameWarnings(path: string, { containers }: PodSpec): Iterable<string> {
  const firstUse = new Map<string, string>();
  for (const [i, { ports = [] }] of containers.entries()) {
    for (const [j, { name }] of ports.entries()) {
      if (!name) continue;
      const at = `${path}.containers[${i}].ports[${j}]`;
      const first = firstUse.get(name);
      if (!first) firstUse.set(name, at);
      else
        yield `${at}: duplicate port name "${name}" with ${first}, services and probes that select ports by name will use ${first}`;
    }
  }
}

/** For a pod's spec or a template's. */
export function podSpecWarnings(path: string, spec: PodSpec | undefined): string[] {
  if (!spec) return [];
  const ofContainers = (["initContainers", "containers"] as const).flatMap((list) =>
    (spec[list] ?? []).flatMap((container, i) => [...containerWarnings(`${path}.${list}[${i}]`, container)]),
  );
  return [
    ...placementWarnings(path, spec),
    ...ofContainers,
    ...portNameWarnings(path, spec),
    ...inertPodFieldWarnings(path, spec),
  ];
}
