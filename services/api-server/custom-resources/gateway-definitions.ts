// Gateway API's kinds are served from definitions that are built in, so that nothing need be installed.
import { GATEWAY_GROUP, GATEWAY_KINDS, GATEWAY_VERSIONS } from "#kube/gateway";
import type { CustomResourceColumnDefinition as Column, CustomResourceDefinition } from "#kube/types";
import { GATEWAY_RULES } from "../kinds/networking/gateway.ts";
import type { ApiResource } from "../registry/registry.ts";
import { builtInResourcesOf } from "./built-in-definition.ts";
import { GATEWAY_SCHEMAS } from "./gateway-schemas.ts";

const column = (name: string, jsonPath: string): Column => ({ name, type: "string", jsonPath });
const conditionColumn = (type: string): Column =>
  column(type, `.status.conditions[?(@.type=="${type}")].status`);
const AGE: Column = { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" };

const COLUMNS: Readonly<Record<string, readonly Column[]>> = {
  GatewayClass: [column("Controller", ".spec.controllerName"), conditionColumn("Accepted")],
  Gateway: [
    column("Class", ".spec.gatewayClassName"),
    column("Address", ".status.addresses[*].value"),
    conditionColumn("Programmed"),
  ],
  HTTPRoute: [column("Hostnames", ".spec.hostnames")],
};

export const gatewayResources = (): ApiResource[] =>
  GATEWAY_KINDS.flatMap(({ resource: { kind, namespaced }, plural, shortNames }) => {
    const openAPIV3Schema = GATEWAY_SCHEMAS[kind];
    const spec: CustomResourceDefinition["spec"] = {
      group: GATEWAY_GROUP,
      scope: namespaced ? "Namespaced" : "Cluster",
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        shortNames,
        categories: ["gateway-api"],
      },
      versions: GATEWAY_VERSIONS.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        subresources: openAPIV3Schema?.properties?.status && { status: {} },
        schema: { openAPIV3Schema },
        additionalPrinterColumns: [...(COLUMNS[kind] ?? []), AGE],
      })),
    };
    return builtInResourcesOf(spec, GATEWAY_RULES[kind] ?? {});
  });
