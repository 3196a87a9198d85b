// Reads a webhook's answer. Upstream: `VerifyAdmissionResponse` in
// staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/request/admissionreview.go, and errors/statuserror.go.
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import { isJsonObject, type JsonObject } from "#kube/json";
import type { Status } from "#kube/types";
import { decode } from "../../codec/decode.ts";
import { structOfKind } from "../../codec/struct.ts";

export interface WebhookResponse {
  readonly allowed: boolean;
  readonly status: Status;
  /** The operations of a JSON patch. */
  readonly patch: readonly unknown[];
  readonly warnings: readonly string[];
  readonly auditAnnotations: JsonObject;
}

/** What was sent, which the answer must echo. */
export interface SentReview {
  readonly apiVersion: string;
  readonly uid: string;
  readonly isMutating: boolean;
}

/** Formats a type as Go's GroupVersionKind prints. */
export function typeText({ apiVersion, kind }: JsonObject): string {
  const groupVersion = typeof apiVersion === "string" ? apiVersion : "";
  return `${groupVersion.includes("/") ? "" : "/"}${groupVersion}, Kind=${typeof kind === "string" ? kind : ""}`;
}

/** Returns what a v1 answer gets wrong. A v1beta1 answer is held to none of this. */
function v1Problem(
  review: JsonObject,
  { uid, patch, patchType }: JsonObject,
  sent: SentReview,
): string | undefined {
  const wanted = typeText({ ...sent, kind: "AdmissionReview" });
  if (uid !== sent.uid) return `expected response.uid="${sent.uid}", got ${JSON.stringify(uid ?? "")}`;
  if (typeText(review) !== wanted) return `expected webhook response of ${wanted}, got ${typeText(review)}`;
  if (!sent.isMutating && (patch || patchType)) {
    return `validating webhook may not return response.${patch ? "patch" : "patchType"}`;
  }
  if (patch && !patchType) return "webhook returned response.patch but not response.patchType";
  if (patchType && !patch) return "webhook returned response.patchType but not response.patch";
  return undefined;
}

function readPatch({ patch, patchType }: JsonObject): unknown[] {
  if (!patch) return [];
  if ((patchType ?? "JSONPatch") !== "JSONPatch")
    throw new Error(`unsupported patch type ${JSON.stringify(patchType)}`);
  try {
    const operations: unknown = JSON.parse(Buffer.from(patch as string, "base64").toString()) ?? [];
    if (Array.isArray(operations)) return operations;
    throw new Error("it is not a list of operations");
  } catch (error) {
    throw new Error(`received undecodable patch in webhook response: ${messageOf(error)}`, { cause: error });
  }
}

/** Throws if the answer is malformed, which counts as a failed call. */
export function readResponse(answer: unknown, sent: SentReview): WebhookResponse {
  const invalid = (why: string): Error => new Error(`received invalid webhook response: ${why}`);
  if (!isJsonObject(answer) || !isJsonObject(answer.response)) throw invalid("webhook response was absent");
  const { response } = answer;
  const problem = sent.apiVersion.endsWith("/v1") && v1Problem(answer, response, sent);
  if (problem) throw invalid(problem);
  const { allowed, status, warnings, auditAnnotations } = response;
  if (typeof (allowed ?? false) !== "boolean") throw invalid("response.allowed is not a boolean");
  return {
    allowed: allowed === true,
    status: decode(structOfKind("v1", "Status"), status ?? {}).object,
    patch: allowed && sent.isMutating ? readPatch(response) : [],
    warnings: Array.isArray(warnings) ? warnings.filter((warning) => typeof warning === "string") : [],
    auditAnnotations: isJsonObject(auditAnnotations) ? auditAnnotations : {},
  };
}

export function denialOf(webhookName: string, { code = 0, reason = "", message, details }: Status): ApiError {
  const why = message || reason;
  const text = `admission webhook "${webhookName}" denied the request${why ? `: ${why}` : " without explanation"}`;
  return new ApiError(code >= 400 && code <= 599 ? code : 400, reason, text, details);
}
