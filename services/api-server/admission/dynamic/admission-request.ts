// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/request/admissionreview.go.
import { namespaces } from "#kube/resources";
import type { ApiResource } from "../../registry/registry.ts";
import type { AdmissionAttributes } from "../plugin.ts";
import { userShownFor } from "./component-users.ts";

function kindOf(resource: ApiResource, subresource: string): object {
  const { group, version, kind } = resource.subresources.find(({ name }) => name === subresource) ?? resource;
  return { group, version, kind };
}

const resourceOf = ({ group, version, plural }: ApiResource): object => ({
  group,
  version,
  resource: plural,
});

/** Returns an AdmissionRequest without its uid and its objects. `version` is the one that the rules matched. */
export function admissionRequestOf(attributes: AdmissionAttributes, version: ApiResource): object {
  const { resource, subresource, namespace, name, operation, dryRun, external } = attributes;
  return {
    kind: kindOf(version, subresource),
    resource: resourceOf(version),
    subResource: subresource || undefined,
    requestKind: kindOf(resource, subresource),
    requestResource: resourceOf(resource),
    requestSubResource: subresource || undefined,
    name: name || undefined,
    namespace: (resource.id === namespaces.id ? name : namespace) || undefined,
    operation,
    userInfo: userShownFor(attributes),
    dryRun,
    options: external.options(),
  };
}
