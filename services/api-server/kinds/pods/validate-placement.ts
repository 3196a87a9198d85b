// Upstream: pkg/apis/core/validation/validation.go.
import type { Affinity, PodAffinityTerm, Toleration, TopologySpreadConstraint } from "#kube/types";
import { duplicate, forbidden, invalid } from "../../errors/field-errors.ts";
import { TAINT_EFFECTS } from "../cluster/node.ts";
import { each, formatted, oneOf, present, type Errors } from "../validation/fields.ts";
import { dnsLabel, labelValue, qualifiedName } from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import { checkNodeSelector, checkNodeTerm } from "../validation/node-selector.ts";

export const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
export const PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution";

const checkWeight = (path: string, weight = 0): Errors =>
  weight < 1 || weight > 100 ? [invalid(`${path}.weight`, weight, "must be in the range 1-100")] : [];

function* checkLabelKeys(path: string, term: Partial<PodAffinityTerm>): Errors {
  for (const field of ["matchLabelKeys", "mismatchLabelKeys"] as const) {
    if (term[field]?.length && !term.labelSelector) {
      yield forbidden(`${path}.${field}`, "must not be specified when labelSelector is not set");
    }
    yield* each(`${path}.${field}`, term[field], (at, key) => formatted(at, key, qualifiedName));
  }
}

function* checkPodTerm(path: string, term: Partial<PodAffinityTerm> = {}): Errors {
  yield* checkSelector(`${path}.labelSelector`, term.labelSelector);
  yield* checkSelector(`${path}.namespaceSelector`, term.namespaceSelector);
  for (const name of term.namespaces ?? []) yield* formatted(`${path}.namespace`, name, dnsLabel);
  yield* checkLabelKeys(path, term);
  yield* present(`${path}.topologyKey`, term.topologyKey, "can not be empty");
  yield* formatted(`${path}.topologyKey`, term.topologyKey ?? "", qualifiedName);
}

export function* checkAffinity(path: string, affinity: Affinity = {}): Errors {
  const nodes = affinity.nodeAffinity;
  if (nodes?.[REQUIRED]) yield* checkNodeSelector(`${path}.nodeAffinity.${REQUIRED}`, nodes[REQUIRED]);
  yield* each(`${path}.nodeAffinity.${PREFERRED}`, nodes?.[PREFERRED], (at, { weight, preference }) => [
    ...checkWeight(at, weight),
    ...checkNodeTerm(`${at}.preference`, preference),
  ]);
  for (const kind of ["podAffinity", "podAntiAffinity"] as const) {
    yield* each(`${path}.${kind}.${REQUIRED}`, affinity[kind]?.[REQUIRED], checkPodTerm);
    yield* each(
      `${path}.${kind}.${PREFERRED}`,
      affinity[kind]?.[PREFERRED],
      (at, { weight, podAffinityTerm }) => [
        ...checkWeight(at, weight),
        ...checkPodTerm(`${at}.podAffinityTerm`, podAffinityTerm),
      ],
    );
  }
}

export function* checkToleration(path: string, toleration: Toleration): Errors {
  const { key, operator, value = "", effect, tolerationSeconds } = toleration;
  yield* formatted(`${path}.key`, key, qualifiedName);
  if (!key && operator !== "Exists") {
    const rule = 'operator must be Exists when `key` is empty, which means "match all values and all keys"';
    yield invalid(`${path}.operator`, operator ?? "", rule);
  }
  if (tolerationSeconds !== undefined && effect !== "NoExecute") {
    yield invalid(
      `${path}.effect`,
      effect ?? "",
      "effect must be 'NoExecute' when `tolerationSeconds` is set",
    );
  }
  yield* oneOf(`${path}.operator`, operator, ["Equal", "Exists"]);
  if (operator !== "Exists") yield* formatted(`${path}.operator`, value, labelValue);
  else if (value) yield invalid(`${path}.operator`, value, "value must be empty when `operator` is 'Exists'");
  yield* oneOf(`${path}.effect`, effect, TAINT_EFFECTS);
}

export function checkSpread(
  path: string,
  constraints: readonly TopologySpreadConstraint[] | undefined,
): Errors {
  const pairOf = ({ topologyKey, whenUnsatisfiable }: Partial<TopologySpreadConstraint>): string =>
    `{${topologyKey ?? ""}, ${whenUnsatisfiable ?? ""}}`;
  // Kubernetes blames every one of a repeated pair but the last.
  const lastOf = new Map(constraints?.map((constraint) => [pairOf(constraint), constraint]));
  return each(path, constraints, function* (at, constraint) {
    const { maxSkew = 0, topologyKey, whenUnsatisfiable = "", minDomains } = constraint;
    if (maxSkew <= 0) yield invalid(`${at}.maxSkew`, maxSkew, "must be greater than zero");
    yield* present(`${at}.topologyKey`, topologyKey, "can not be empty");
    yield* oneOf(`${at}.whenUnsatisfiable`, whenUnsatisfiable, ["DoNotSchedule", "ScheduleAnyway"]);
    if (lastOf.get(pairOf(constraint)) !== constraint) {
      yield duplicate(`${at}.{topologyKey, whenUnsatisfiable}`, pairOf(constraint));
    }
    if (minDomains !== undefined && minDomains <= 0) {
      yield invalid(`${at}.minDomains`, minDomains, "must be greater than zero");
    }
    if (minDomains !== undefined && whenUnsatisfiable !== "DoNotSchedule") {
      const rule = `can only use minDomains if whenUnsatisfiable=DoNotSchedule, not ${whenUnsatisfiable}`;
      yield invalid(`${at}.minDomains`, minDomains, rule);
    }
    for (const policy of ["nodeAffinityPolicy", "nodeTaintsPolicy"] as const) {
      yield* oneOf(`${at}.${policy}`, constraint[policy], ["Honor", "Ignore"]);
    }
    yield* checkLabelKeys(at, constraint);
    yield* checkSelector(`${at}.labelSelector`, constraint.labelSelector);
  });
}
