// Decides whether a webhook or a policy applies to a request.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/predicates and policy/matching.
import { namespaces } from "#kube/resources";
import { isEmptySelector, matchesSelector } from "#kube/selectors";
import type { LabelSelector, MatchResources, NamedRuleWithOperations } from "#kube/types";
import type { ApiResource, Registry } from "../../registry/registry.ts";
import type { AdmissionAttributes } from "../plugin.ts";

const lists = (values: readonly string[] = [], wanted: string): boolean =>
  values.includes(wanted) || values.includes("*");

function matchesRule(
  rule: NamedRuleWithOperations,
  attributes: AdmissionAttributes,
  version: ApiResource,
): boolean {
  const { resources = [], resourceNames, scope = "*" } = rule;
  const matchesResource = (entry: string): boolean => {
    const [plural = "", subresource = ""] = entry.split("/");
    return lists([plural], version.plural) && lists([subresource], attributes.subresource);
  };
  return (
    lists(rule.operations, attributes.operation) &&
    lists(rule.apiGroups, version.group) &&
    lists(rule.apiVersions, version.version) &&
    lists([scope], version.namespaced ? "Namespaced" : "Cluster") &&
    resources.some(matchesResource) &&
    (!resourceNames || resourceNames.includes(attributes.name))
  );
}

/** Returns the version of the request's resource that the rules match: its own, or else an equivalent one. */
function versionMatching(
  rules: readonly NamedRuleWithOperations[],
  matchPolicy: string | undefined,
  attributes: AdmissionAttributes,
  registry: Registry,
): ApiResource | undefined {
  const { resource, subresource } = attributes;
  if (rules.some((rule) => matchesRule(rule, attributes, resource))) return resource;
  if (matchPolicy === "Exact") return undefined;
  const equivalents = registry.equivalentsOf(resource, subresource);
  for (const rule of rules) {
    const version = equivalents.find((each) => matchesRule(rule, attributes, each));
    if (version) return version;
  }
  return undefined;
}

function matchesNamespace(selector: LabelSelector, attributes: AdmissionAttributes): boolean {
  const { resource, subresource, namespace, object, oldObject, context } = attributes;
  if (resource.id === namespaces.id) {
    return matchesSelector(selector, ((!subresource && object) || oldObject)?.metadata.labels);
  }
  return (
    !namespace || matchesSelector(selector, context.get(namespaces, undefined, namespace)?.metadata.labels)
  );
}

function matchesObject(
  selector: LabelSelector,
  { operation, subresource, object, oldObject }: AdmissionAttributes,
): boolean {
  if (isEmptySelector(selector)) return true;
  // The options of a connection cannot have labels, and a Scale has none.
  if (operation === "CONNECT") return false;
  if (subresource === "scale") return matchesSelector(selector, {});
  return [object, oldObject].some((each) => each && matchesSelector(selector, each.metadata.labels));
}

/**
 * Returns the version in which the request is to be shown, or undefined if it does not match.
 * Without `resourceRules`, every resource matches.
 */
export function matchRequest(
  {
    resourceRules,
    excludeResourceRules,
    matchPolicy,
    namespaceSelector = {},
    objectSelector = {},
  }: MatchResources,
  attributes: AdmissionAttributes,
  registry: Registry,
): ApiResource | undefined {
  const version = resourceRules
    ? versionMatching(resourceRules, matchPolicy, attributes, registry)
    : attributes.resource;
  const matches =
    version &&
    !(excludeResourceRules && versionMatching(excludeResourceRules, matchPolicy, attributes, registry)) &&
    matchesNamespace(namespaceSelector, attributes) &&
    matchesObject(objectSelector, attributes);
  return matches ? version : undefined;
}
