// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle/admission.go.
import { namespaces } from "#kube/resources";
import { notFound } from "../../errors/api-errors.ts";
import { isWriteOf, refusal, type AdmissionAttributes, type AdmissionPlugin } from "../plugin.ts";

const UNDELETABLE_NAMESPACES = new Set(["default", "kube-system", "kube-public"]);

const createsInNamespace = ({ operation, namespace, subresource }: AdmissionAttributes): boolean =>
  operation === "CREATE" && namespace !== "" && subresource === "";

function checkNamespaceIsActive(attributes: AdmissionAttributes): void {
  const { namespace, context } = attributes;
  // Guarded, so that no object is created after the namespace's deletion has begun.
  const found = context.getAndGuard(namespaces, namespace);
  if (!found) throw notFound(namespaces, namespace);
  if (!found.metadata.deletionTimestamp) return;
  throw refusal(
    attributes,
    `unable to create new content in namespace ${namespace} because it is being terminated`,
    {
      reason: "NamespaceTerminating",
      message: `namespace ${namespace} is being terminated`,
      field: "metadata.namespace",
    },
  );
}

/** Refuses creations in a missing or terminating namespace, and the deletion of a system namespace. */
export const namespaceLifecycle: AdmissionPlugin = {
  name: "NamespaceLifecycle",
  handles: (attributes) => createsInNamespace(attributes) || isWriteOf(attributes, namespaces, "DELETE"),
  mutate(attributes) {
    if (attributes.operation === "CREATE") checkNamespaceIsActive(attributes);
    else if (UNDELETABLE_NAMESPACES.has(attributes.name)) {
      throw refusal(attributes, "this namespace may not be deleted");
    }
  },
};
