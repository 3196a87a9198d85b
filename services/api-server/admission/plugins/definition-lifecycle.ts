// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/customresource_handler.go.
import { customResourceDefinitions } from "#kube/resources";
import { noSuchPath } from "../../errors/api-errors.ts";
import { refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

/** Refuses the creation of a custom resource once the deletion of its definition has begun. */
export const definitionLifecycle: AdmissionPlugin<ObjectAttributes> = {
  name: "CustomResourceDefinitionLifecycle",
  handles: ({ operation, resource }) =>
    operation === "CREATE" && resource.custom !== undefined && !resource.builtIn,
  mutate(attributes) {
    const definition = attributes.context.getAndGuard(customResourceDefinitions, attributes.resource.id);
    if (!definition) throw noSuchPath();
    if (!definition.metadata.deletionTimestamp) return;
    throw refusal(attributes, "create not allowed while custom resource definition is terminating");
  },
};
