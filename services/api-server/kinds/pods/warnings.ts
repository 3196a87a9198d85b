// Upstream: pkg/api/pod/warnings.go.
import type { Container, PodSpec, Volume } from "#kube/types";
import { ignoredPodFieldWarnings } from "../no-effect.ts";
import { isWholeQuantity } from "../quantities.ts";
import { PREFERRED, REQUIRED } from "./validate-placement.ts";

const MATCHES_NO_POD = "labelSelector: a null labelSelector results in matching no pod";
/** The most items of a volume that are checked for overlap, since each is compared with every other. */
const MAX_COMPARED_ITEMS = 200;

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
    if (!labelSelector) yield `${at}.${MATCHES_NO_POD}`;
  }
}

function* podAffinityWarnings(path: string, { affinity }: PodSpec): Iterable<string> {
  for (const side of ["podAffinity", "podAntiAffinity"] as const) {
    const at = `${path}.affinity.${side}`;
    for (const [i, term] of affinity?.[side]?.[REQUIRED]?.entries() ?? []) {
      if (!term.labelSelector) yield `${at}.${REQUIRED}[${i}].${MATCHES_NO_POD}`;
    }
    for (const [i, { podAffinityTerm }] of affinity?.[side]?.[PREFERRED]?.entries() ?? []) {
      if (!podAffinityTerm.labelSelector) yield `${at}.${PREFERRED}[${i}].podAffinityTerm.${MATCHES_NO_POD}`;
    }
  }
}

function sourceText({ configMap, secret }: Volume): string {
  if (configMap) return `ConfigMap "${configMap.name}"`;
  return secret ? `Secret "${secret.secretName}"` : "DownwardAPI";
}

/** Warns of two items with the same path, or one beneath the other, since only one of them gets written. */
function* overlapWarnings({ volumes = [] }: PodSpec): Iterable<string> {
  const contains = (outer: string, inner: string): boolean => `${inner}/`.startsWith(`${outer}/`);
  for (const volume of volumes) {
    const { name, configMap, secret, downwardAPI } = volume;
    const source = sourceText(volume);
    const paths = ((configMap ?? secret ?? downwardAPI)?.items ?? [])
      .slice(0, MAX_COMPARED_ITEMS)
      .map(({ path }) => path);
    for (const [i, path] of paths.entries()) {
      const other = paths.slice(0, i).find((earlier) => contains(earlier, path) || contains(path, earlier));
      if (other) yield `volume "${name}" (${source}): overlapping paths: "${other}" with "${path}"`;
    }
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

/** Returns the warnings for a pod's spec or a template's. */
export function podSpecWarnings(path: string, spec: PodSpec | undefined): string[] {
  if (!spec) return [];
  const ofContainers = (["initContainers", "containers"] as const).flatMap((list) =>
    (spec[list] ?? []).flatMap((container, i) => [...containerWarnings(`${path}.${list}[${i}]`, container)]),
  );
  return [
    ...placementWarnings(path, spec),
    ...podAffinityWarnings(path, spec),
    ...overlapWarnings(spec),
    ...ofContainers,
    ...portNameWarnings(path, spec),
    ...ignoredPodFieldWarnings(path, spec),
  ];
}
