// Calls one admission webhook.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/generic/webhook.go, and `callHook` in the
// dispatchers beside it.
import { messageOf } from "#base/errors";
import type { KubeObject, MatchCondition, MutatingWebhook } from "#kube/types";
import { counter, latencyHistogram } from "#telemetry/metrics";
import { badRequest, internalError } from "../../errors/api-errors.ts";
import { compileWebhookConditions, type Expression } from "../../kinds/admissionregistration/expressions.ts";
import { REVIEW_VERSIONS } from "../../kinds/validation/webhook-client.ts";
import type { ApiResource } from "../../registry/registry.ts";
import { logAudit } from "../audit.ts";
import { refusal, type AdmissionAttributes, type VersionedObjects } from "../plugin.ts";
import { admissionRequestOf } from "./admission-request.ts";
import type { DynamicAdmissionDeps } from "./deps.ts";
import { matchesConditions, RequestScope } from "./evaluation.ts";
import { denialOf, readResponse, type WebhookResponse } from "./webhook-response.ts";

const LABELS = ["name", "operation", "type"];

/** A webhook whose rules and selectors match a request. */
export interface MatchedWebhook {
  readonly configuration: KubeObject;
  readonly webhook: MutatingWebhook;
  /** The version of the resource that its rules match. */
  readonly version: ApiResource;
}

/** A call that did not refuse the request. */
export interface WebhookOutcome {
  readonly objects: VersionedObjects;
  readonly patch: readonly unknown[];
}

export class WebhookCaller {
  private readonly conditions = new WeakMap<readonly MatchCondition[], Expression[]>();

  /** `type` is the label of its metrics, as Kubernetes has it. */
  constructor(
    private readonly type: "admit" | "validating",
    private readonly deps: DynamicAdmissionDeps,
  ) {}

  /** Resolves to undefined if the webhook is not to be called after all. Rejects if it refuses the request. */
  async call(matched: MatchedWebhook, attributes: AdmissionAttributes): Promise<WebhookOutcome | undefined> {
    const { configuration, webhook, version } = matched;
    const { name, clientConfig = {}, sideEffects } = webhook;
    const objects = await attributes.external.objectsIn(version);
    if (!(await this.meetsConditions(matched, attributes, objects))) return undefined;
    const skipped = this.deps.backends.skipIfStandIn(clientConfig, configuration, `the webhook "${name}"`);
    if (skipped) {
      attributes.external.warn(skipped);
      return undefined;
    }
    if (attributes.dryRun && sideEffects !== "None" && sideEffects !== "NoneOnDryRun") {
      throw badRequest(`admission webhook "${name}" does not support dry run`);
    }

    const response = await this.observe(matched, attributes, () => this.post(matched, attributes, objects));
    if (!response) return { objects, patch: [] };
    for (const warning of response.warnings) attributes.external.warn(warning);
    const annotations = Object.entries(response.auditAnnotations).map(
      ([key, value]) => [`${name}/${key}`, value] as const,
    );
    if (annotations.length > 0) logAudit(this.deps.log, attributes, Object.fromEntries(annotations));
    if (!response.allowed) throw denialOf(name, response.status);
    return { objects, patch: response.patch };
  }

  private async meetsConditions(
    { webhook: { matchConditions, failurePolicy }, version }: MatchedWebhook,
    attributes: AdmissionAttributes,
    objects: VersionedObjects,
  ): Promise<boolean> {
    if (!matchConditions) return true;
    const conditions =
      this.conditions.get(matchConditions) ??
      compileWebhookConditions(attributes.context.loadCel(), matchConditions);
    this.conditions.set(matchConditions, conditions);
    const scope = new RequestScope(attributes, version, objects, this.deps.access);
    const outcome = await scope.run((variables) =>
      matchesConditions(conditions, () => ({ ...variables, namespaceObject: null })),
    );
    if (typeof outcome === "boolean") return outcome;
    if (failurePolicy === "Ignore") return false;
    throw refusal(attributes, outcome.error);
  }

  private async post(
    { webhook, version }: MatchedWebhook,
    attributes: AdmissionAttributes,
    { object, oldObject }: VersionedObjects,
  ): Promise<WebhookResponse> {
    const { clientConfig = {}, admissionReviewVersions = [], timeoutSeconds = 10 } = webhook;
    const reviewVersion = admissionReviewVersions.find((each) => REVIEW_VERSIONS.includes(each));
    if (!reviewVersion)
      throw new Error("webhook does not accept known AdmissionReview versions (v1, v1beta1)");
    const [apiVersion, uid] = [`admission.k8s.io/${reviewVersion}`, this.deps.random.uuid()];
    const request = { uid, ...admissionRequestOf(attributes, version), object, oldObject };
    const answer = await this.deps.backends
      .postReview(clientConfig, { kind: "AdmissionReview", apiVersion, request }, timeoutSeconds)
      .catch((error: unknown) => {
        throw new Error(`failed to call webhook: ${messageOf(error)}`, { cause: error });
      });
    return readResponse(answer, { apiVersion, uid, isMutating: this.type === "admit" });
  }

  /** Measures a call, and applies the failure policy. Resolves to undefined for a failure that is ignored. */
  private async observe(
    { configuration, webhook: { name, failurePolicy } }: MatchedWebhook,
    { operation, resource, subresource, namespace }: AdmissionAttributes,
    post: () => Promise<WebhookResponse>,
  ): Promise<WebhookResponse | undefined> {
    const { clock, log, metrics, events } = this.deps;
    const labels = { name, operation, type: this.type };
    const countRejection = (error_type: string): void => {
      const help = "Requests that a webhook refused, or that failed because it could not be called.";
      counter(metrics, "apiserver_admission_webhook_rejection_count", help, [...LABELS, "error_type"]).inc({
        ...labels,
        error_type,
      });
    };
    const startedMs = clock.monotonicMs();
    try {
      const response = await post();
      events.webhookAnswered(configuration, name);
      if (!response.allowed) countRejection("no_error");
      return response;
    } catch (error) {
      log.warn({ webhook: name, failurePolicy, reason: messageOf(error) }, "failed calling a webhook");
      if (failurePolicy === "Ignore") {
        const help = "Requests that went on although a webhook could not be called.";
        counter(metrics, "apiserver_admission_webhook_fail_open_count", help, LABELS).inc(labels);
        return undefined;
      }
      countRejection("calling_webhook_error");
      const action = `${operation} of ${resource.id}${subresource && `/${subresource}`}`;
      events.webhookFailed(configuration, name, { action, namespace, reason: messageOf(error) });
      throw internalError(`failed calling webhook "${name}": ${messageOf(error)}`);
    } finally {
      const [metric, help] = [
        "apiserver_admission_webhook_admission_duration_seconds",
        "The time that a webhook took.",
      ];
      latencyHistogram(metrics, metric, help, LABELS).observe(
        labels,
        (clock.monotonicMs() - startedMs) / 1000,
      );
    }
  }
}
