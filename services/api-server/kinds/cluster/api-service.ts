// Upstream: staging/src/k8s.io/kube-aggregator/pkg/apis/apiregistration/validation/validation.go and
// staging/src/k8s.io/kube-aggregator/pkg/registry/apiservice.
import { findCondition } from "#kube/conditions";
import type { APIService } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { formatted, present, type Errors } from "../validation/fields.ts";
import { dns1035Label, dnsSubdomain, pathSegmentName } from "../validation/formats.ts";
import { checkServicePort } from "../validation/webhook-client.ts";

const MAX_GROUP_PRIORITY = 20_000;
const MAX_VERSION_PRIORITY = 1000;

export const LOCAL_CONDITION = {
  type: "Available",
  status: "True",
  reason: "Local",
  message: "Local APIServices are always available",
};

const checkPriority = (path: string, value = 0, max: number): Errors =>
  value <= 0 || value > max ? [invalid(path, value, `must be positive and less than ${max}`)] : [];

function* checkApiService({ metadata: { name }, spec }: APIService): Errors {
  const { group = "", version = "", service, caBundle, insecureSkipTLSVerify } = spec;
  if (name !== `${version}.${group}`) {
    yield invalid("metadata.name", name, `must be \`spec.version+"."+spec.group\`: "${version}.${group}"`);
  }
  if (!group && version !== "v1")
    yield required("spec.group", "only v1 may have an empty group and it better be legacy kube");
  yield* formatted("spec.group", group || undefined, dnsSubdomain);
  yield* formatted("spec.version", version, dns1035Label);
  yield* checkPriority("spec.groupPriorityMinimum", spec.groupPriorityMinimum, MAX_GROUP_PRIORITY);
  yield* checkPriority("spec.versionPriority", spec.versionPriority, MAX_VERSION_PRIORITY);
  if (!service) {
    const bytes = Buffer.from(caBundle ?? "", "base64").length;
    if (caBundle)
      yield invalid("spec.caBundle", `${bytes} bytes`, "local APIServices may not have a caBundle");
    if (insecureSkipTLSVerify)
      yield invalid(
        "spec.insecureSkipTLSVerify",
        true,
        "local APIServices may not have insecureSkipTLSVerify",
      );
    return;
  }
  yield* present("spec.service.namespace", service.namespace);
  yield* present("spec.service.name", service.name);
  yield* checkServicePort("spec.service.port", service.port);
  if (insecureSkipTLSVerify && caBundle)
    yield invalid("spec.insecureSkipTLSVerify", true, "may not be true if caBundle is present");
}

function availabilityText({ status }: APIService): string {
  const { status: available = "Unknown", reason } = findCondition(status.conditions, "Available") ?? {};
  return available !== "True" && reason ? `${available} (${reason})` : available;
}

export const apiServiceRules: KindRules<APIService> = {
  requiresResourceVersion: true,
  validateName: pathSegmentName,
  setDefaults({ spec: { service } }) {
    if (service) service.port ??= 443;
  },
  prepare({ spec, status }, old, { now }) {
    if (!old && !spec.service)
      status.conditions = [{ ...LOCAL_CONDITION, lastTransitionTime: now.timestamp }];
  },
  validate: (apiService, _old, { subresource }) => (subresource ? [] : [...checkApiService(apiService)]),
  columns: table(
    text("Service", ({ spec: { service } }) => (service ? `${service.namespace}/${service.name}` : "Local")),
    text("Available", availabilityText),
  ),
};
