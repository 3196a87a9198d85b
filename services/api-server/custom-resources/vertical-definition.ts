// VerticalPodAutoscalers are served from a definition that is built in, so that nothing need be installed.
import type { CustomResourceDefinition } from "#kube/types";
import { SIZED_RESOURCES, UPDATE_MODES, verticalPodAutoscalers } from "#kube/vertical/autoscaler";
import type { OpenSchema } from "../codec/open-schema.ts";
import { checkVerticalSpec, verticalWarnings } from "../kinds/autoscaling/vertical.ts";
import type { ApiResource } from "../registry/registry.ts";
import { builtInResourcesOf } from "./built-in-definition.ts";
import { listOf, oneOf, record, TEXT } from "./schema-parts.ts";

const QUANTITY = String.raw`^(\d{1,20}(\.\d{0,20})?|\.\d{1,20})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d{1,2})?$`;
const AMOUNTS: OpenSchema = {
  type: "object",
  additionalProperties: { "x-kubernetes-int-or-string": true, pattern: QUANTITY, minimum: 0 },
};
const RESOURCE_NAMES = listOf(oneOf(...SIZED_RESOURCES));

const UPDATE_POLICY = record({
  updateMode: oneOf(...UPDATE_MODES),
  minReplicas: { type: "integer", minimum: 1 },
  evictionRequirements: listOf(
    record(
      {
        resources: RESOURCE_NAMES,
        changeRequirement: oneOf("TargetHigherThanRequests", "TargetLowerThanRequests"),
      },
      "resources",
      "changeRequirement",
    ),
  ),
});

const CONTAINER_POLICY = record(
  {
    containerName: TEXT,
    mode: oneOf("Auto", "Off"),
    minAllowed: AMOUNTS,
    maxAllowed: AMOUNTS,
    controlledResources: RESOURCE_NAMES,
    controlledValues: oneOf("RequestsAndLimits", "RequestsOnly"),
  },
  "containerName",
);

const SPEC = record(
  {
    targetRef: record({ apiVersion: TEXT, kind: TEXT, name: TEXT }, "kind", "name"),
    updatePolicy: UPDATE_POLICY,
    resourcePolicy: record({ containerPolicies: listOf(CONTAINER_POLICY) }),
    recommenders: { ...listOf(record({ name: TEXT }, "name")), maxItems: 1 },
  },
  "targetRef",
);

const RECOMMENDATION = record(
  { containerName: TEXT, target: AMOUNTS, lowerBound: AMOUNTS, upperBound: AMOUNTS, uncappedTarget: AMOUNTS },
  "target",
);

const STATUS = record({
  recommendation: record({ containerRecommendations: listOf(RECOMMENDATION) }),
  conditions: listOf(
    record(
      { type: TEXT, status: TEXT, reason: TEXT, message: TEXT, lastTransitionTime: TEXT },
      "type",
      "status",
    ),
  ),
});

const FIRST_TARGET = ".status.recommendation.containerRecommendations[0].target";

const DEFINITION_SPEC: CustomResourceDefinition["spec"] = {
  group: "autoscaling.k8s.io",
  scope: "Namespaced",
  names: {
    kind: verticalPodAutoscalers.kind,
    listKind: `${verticalPodAutoscalers.kind}List`,
    plural: "verticalpodautoscalers",
    singular: "verticalpodautoscaler",
    shortNames: ["vpa"],
  },
  versions: [
    {
      name: "v1",
      served: true,
      storage: true,
      subresources: { status: {} },
      schema: { openAPIV3Schema: record({ spec: SPEC, status: STATUS }, "spec") },
      additionalPrinterColumns: [
        { name: "Mode", type: "string", jsonPath: ".spec.updatePolicy.updateMode" },
        { name: "CPU", type: "string", jsonPath: `${FIRST_TARGET}.cpu` },
        { name: "Mem", type: "string", jsonPath: `${FIRST_TARGET}.memory` },
        {
          name: "Provided",
          type: "string",
          jsonPath: ".status.conditions[?(@.type=='RecommendationProvided')].status",
        },
        { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
      ],
    },
  ],
};

export const verticalAutoscalerResources = (): ApiResource[] =>
  builtInResourcesOf(DEFINITION_SPEC, { validate: checkVerticalSpec, warnings: verticalWarnings });
