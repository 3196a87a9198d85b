// Upstream: pkg/apis/admissionregistration/v1/defaults.go and pkg/apis/admissionregistration/validation/validation.go.
import { sameJson } from "#kube/meta";
import type { MutatingWebhook, MutatingWebhookConfiguration } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import type { KindRules, WriteContext } from "../kind-rules.ts";
import { count, table } from "../printing.ts";
import { each, oneOf, requiredFormat, unique, type Errors } from "../validation/fields.ts";
import { dnsSubdomain, type Format } from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import { checkClientConfig, checkReviewVersions, REVIEW_VERSIONS } from "../validation/webhook-client.ts";
import { compileWebhookConditions } from "./expressions.ts";
import { checkMatchConditions, checkRule, FAILURE_POLICIES, MATCH_POLICIES } from "./shared.ts";

const MAX_TIMEOUT_SECONDS = 30;
const SIDE_EFFECTS = ["None", "NoneOnDryRun"];

const fullyQualifiedName: Format = (text) => {
  const problems = dnsSubdomain(text);
  if (problems.length > 0) return [problems.join(",")];
  return text.split(".").length < 3
    ? ["should be a domain with at least three segments separated by dots"]
    : [];
};

function* checkWebhook(path: string, webhook: MutatingWebhook, context: WriteContext): Errors {
  const { name, rules, sideEffects, timeoutSeconds = 1, matchConditions } = webhook;
  yield* requiredFormat(`${path}.name`, name, fullyQualifiedName);
  yield* each(`${path}.rules`, rules, checkRule);
  yield* oneOf(`${path}.failurePolicy`, webhook.failurePolicy, FAILURE_POLICIES);
  yield* oneOf(`${path}.matchPolicy`, webhook.matchPolicy, MATCH_POLICIES);
  if (sideEffects === undefined)
    yield required(`${path}.sideEffects`, `must specify one of ${SIDE_EFFECTS.join(", ")}`);
  yield* oneOf(`${path}.sideEffects`, sideEffects, SIDE_EFFECTS);
  if (timeoutSeconds < 1 || timeoutSeconds > MAX_TIMEOUT_SECONDS) {
    const why = `the timeout value must be between 1 and ${MAX_TIMEOUT_SECONDS} seconds`;
    yield invalid(`${path}.timeoutSeconds`, timeoutSeconds, why);
  }
  yield* checkSelector(`${path}.namespaceSelector`, webhook.namespaceSelector);
  yield* checkSelector(`${path}.objectSelector`, webhook.objectSelector);
  yield* oneOf(`${path}.reinvocationPolicy`, webhook.reinvocationPolicy, ["IfNeeded", "Never"]);
  yield* checkClientConfig(`${path}.clientConfig`, webhook.clientConfig);
  if (matchConditions) {
    const expressions = compileWebhookConditions(context.loadCel(), matchConditions);
    yield* checkMatchConditions(`${path}.matchConditions`, matchConditions, expressions);
  }
  const ifMissing = `must specify one of ${REVIEW_VERSIONS.join(", ")}`;
  yield* checkReviewVersions(`${path}.admissionReviewVersions`, webhook.admissionReviewVersions, ifMissing);
}

/** The rules of both kinds of webhook configuration. Validating webhooks lack only `reinvocationPolicy`. */
export const webhookRules: KindRules<MutatingWebhookConfiguration> = {
  requiresResourceVersion: true,
  setDefaults({ kind, webhooks = [] }) {
    for (const webhook of webhooks) {
      webhook.failurePolicy ??= "Fail";
      webhook.matchPolicy ??= "Equivalent";
      webhook.namespaceSelector ??= {};
      webhook.objectSelector ??= {};
      webhook.timeoutSeconds ??= 10;
      if (kind === "MutatingWebhookConfiguration") webhook.reinvocationPolicy ??= "Never";
      if (webhook.clientConfig?.service) webhook.clientConfig.service.port ??= 443;
      for (const rule of webhook.rules ?? []) rule.scope ??= "*";
    }
  },
  validate({ webhooks }, old, context) {
    if (old && sameJson(webhooks, old.webhooks)) return [];
    const names = new Set<string>();
    return [
      ...each("webhooks", webhooks, (path, webhook) => [
        ...checkWebhook(path, webhook, context),
        ...unique(`${path}.name`, webhook.name, names),
      ]),
    ];
  },
  changesGeneration: ({ webhooks }, old) => !sameJson(webhooks, old.webhooks),
  columns: table(count("Webhooks", ({ webhooks }) => webhooks?.length)),
};
