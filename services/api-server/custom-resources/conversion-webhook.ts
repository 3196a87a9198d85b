// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/conversion/webhook_converter.go.
import { messageOf } from "#base/errors";
import type { Random } from "#base/random";
import { ApiError } from "#kube/api-error";
import { isJsonObject, type JsonObject } from "#kube/json";
import type { CustomResourceDefinition, KubeObject, Labels } from "#kube/types";
import type { Backends } from "../backends/backends.ts";
import { joinProblems } from "../errors/api-errors.ts";
import { checkAnnotations, checkLabels } from "../kinds/validation/labels.ts";
import { REVIEW_VERSIONS } from "../kinds/validation/webhook-client.ts";

const TIMEOUT_SECONDS = 30;
/** How many objects one review holds, which bounds the size of an answer. */
const MAX_OBJECTS_PER_REVIEW = 100;

export interface ConversionDeps {
  readonly backends: Backends;
  readonly random: Random;
}

function convertedObjectsOf(answer: unknown, apiVersion: string, uid: string): unknown[] {
  const review = isJsonObject(answer) ? answer : {};
  const isV1 = apiVersion.endsWith("/v1");
  if (isV1 && (review.apiVersion !== apiVersion || review.kind !== "ConversionReview")) {
    throw new Error(`expected webhook response of ${apiVersion}, Kind=ConversionReview`);
  }
  if (!isJsonObject(review.response)) throw new Error("no response provided");
  const { uid: echoed = "", result, convertedObjects } = review.response;
  if (isV1 && echoed !== uid)
    throw new Error(`expected response.uid="${uid}", got ${JSON.stringify(echoed)}`);
  const { status = "", message } = isJsonObject(result) ? result : ({} as JsonObject);
  if (status === "Success") return Array.isArray(convertedObjects) ? convertedObjects : [];
  throw new Error(
    typeof message === "string" && message
      ? message
      : `response.result.status was ${JSON.stringify(status)}, not "Success"`,
  );
}

function stringMapOf(metadata: JsonObject, field: string): Labels | undefined {
  const map = metadata[field] ?? {};
  if (!isJsonObject(map) || Object.values(map).some((value) => typeof value !== "string")) {
    throw new Error(`metadata.${field} must be a map of strings`);
  }
  return Object.keys(map).length > 0 ? (map as Labels) : undefined;
}

/** Checks a converted object. Of its metadata, only changes to the labels and annotations are kept. */
function accept(original: KubeObject, converted: unknown, apiVersion: string): KubeObject {
  if (!isJsonObject(converted) || !isJsonObject(converted.metadata)) throw new Error("it has no metadata");
  const { metadata } = converted;
  const mustKeep = [
    ["apiVersion", apiVersion, converted.apiVersion],
    ["kind", original.kind, converted.kind],
    ...(["name", "namespace", "uid"] as const).map(
      (field) => [field, original.metadata[field], metadata[field]] as const,
    ),
  ] as const;
  for (const [field, wanted = "", found = ""] of mustKeep) {
    if (wanted !== found) throw new Error(`must have the ${field} "${wanted}", not ${JSON.stringify(found)}`);
  }
  const [labels, annotations] = [stringMapOf(metadata, "labels"), stringMapOf(metadata, "annotations")];
  const errors = [
    ...checkLabels("metadata.labels", labels),
    ...checkAnnotations("metadata.annotations", annotations),
  ];
  if (errors.length > 0)
    throw new Error(joinProblems(errors.map(({ field, message }) => `${field}: ${message}`)));
  return {
    ...converted,
    apiVersion,
    kind: original.kind,
    metadata: { ...original.metadata, labels, annotations },
  };
}

async function review(
  { spec }: CustomResourceDefinition,
  objects: readonly KubeObject[],
  desiredAPIVersion: string,
  { backends, random }: ConversionDeps,
): Promise<KubeObject[]> {
  const { clientConfig = {}, conversionReviewVersions = [] } = spec.conversion?.webhook ?? {};
  const version = conversionReviewVersions.find((each) => REVIEW_VERSIONS.includes(each)) ?? "v1";
  const [apiVersion, uid] = [`apiextensions.k8s.io/${version}`, random.uuid()];
  const failure = (what: string, error: unknown): ApiError =>
    new ApiError(
      500,
      "",
      `conversion webhook for ${objects[0]?.apiVersion}, Kind=${spec.names.kind} ${what}: ${messageOf(error)}`,
    );

  const request = { kind: "ConversionReview", apiVersion, request: { uid, desiredAPIVersion, objects } };
  const converted = await backends
    .postReview(clientConfig, request, TIMEOUT_SECONDS)
    .then((answer) => convertedObjectsOf(answer, apiVersion, uid))
    .catch((error: unknown) => Promise.reject(failure("failed", error)));
  if (converted.length !== objects.length) {
    throw failure("failed", `it returned ${converted.length} objects, expected ${objects.length}`);
  }
  try {
    return objects.map((object, index) => accept(object, converted[index], desiredAPIVersion));
  } catch (error) {
    throw failure("returned invalid object", error);
  }
}

/** Has the definition's webhook convert objects to a version. Rejects with an ApiError. */
export async function convertByWebhook(
  definition: CustomResourceDefinition,
  objects: readonly KubeObject[],
  apiVersion: string,
  deps: ConversionDeps,
): Promise<KubeObject[]> {
  const converted: KubeObject[] = [];
  for (let start = 0; start < objects.length; start += MAX_OBJECTS_PER_REVIEW) {
    converted.push(
      ...(await review(definition, objects.slice(start, start + MAX_OBJECTS_PER_REVIEW), apiVersion, deps)),
    );
  }
  return converted;
}
