const schema = {
  type: "object",
  properties: {
    spec: {
      type: "object",
      required: ["size"],
      properties: {
        size: { type: "integer", maximum: 10, description: "How many parts it has." },
        color: { type: "string", default: "red" },
      },
    },
    status: { type: "object", properties: { ready: { type: "integer" } } },
  },
};

export const version = (name, settings = {}) => ({
  name,
  served: true,
  storage: true,
  schema: { openAPIV3Schema: schema },
  subresources: {
    status: {},
    scale: { specReplicasPath: ".spec.size", statusReplicasPath: ".status.ready" },
  },
  additionalPrinterColumns: [
    { name: "Size", type: "integer", jsonPath: ".spec.size" },
    { name: "Ready", type: "integer", jsonPath: ".status.ready" },
  ],
  selectableFields: [{ jsonPath: ".spec.color" }],
  ...settings,
});

/** A CustomResourceDefinition of Widgets. */
export const definition = (group, versions = [version("v1")]) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `widgets.${group}` },
  spec: { group, scope: "Namespaced", names: { plural: "widgets", kind: "Widget" }, versions },
});
