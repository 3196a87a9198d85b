// The kinds that would extend a cluster. They are stored, but not acted on.
// Upstream: pkg/apis/admissionregistration/v1/defaults.go and pkg/apis/storage/v1/defaults.go.
import { sameJson } from "#kube/meta";
import type { CSIDriver, MutatingWebhookConfiguration, RuntimeClass } from "#kube/types";
import type { KindRules } from "../kind-rules.ts";
import { count, flag, table, text } from "../printing.ts";

/** The rules of both kinds of webhook configuration. Validating webhooks lack only `reinvocationPolicy`. */
export const webhookRules: KindRules<MutatingWebhookConfiguration> = {
  noEffect: "webhooks are never called",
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
  changesGeneration: ({ webhooks }, old) => !sameJson(webhooks, old.webhooks),
  columns: table(count("Webhooks", ({ webhooks }) => webhooks?.length)),
};

export const runtimeClassRules: KindRules<RuntimeClass> = {
  noEffect: "its overhead and scheduling rules are not applied",
  columns: table(text("Handler", ({ handler }) => handler)),
};

export const csiDriverRules: KindRules<CSIDriver> = {
  noEffect: "no driver is called",
  setDefaults({ spec }) {
    spec.attachRequired ??= true;
    spec.podInfoOnMount ??= false;
    spec.storageCapacity ??= false;
    spec.requiresRepublish ??= false;
    spec.seLinuxMount ??= false;
    spec.fsGroupPolicy ??= "ReadWriteOnceWithFSType";
    spec.volumeLifecycleModes ??= ["Persistent"];
  },
  columns: table(
    flag("AttachRequired", ({ spec }) => spec.attachRequired ?? true),
    flag("PodInfoOnMount", ({ spec }) => spec.podInfoOnMount ?? false),
    flag("StorageCapacity", ({ spec }) => spec.storageCapacity ?? false),
    text(
      "TokenRequests",
      ({ spec }) => spec.tokenRequests?.map(({ audience }) => audience).join(",") ?? "<unset>",
    ),
    flag("RequiresRepublish", ({ spec }) => spec.requiresRepublish ?? false),
    text("Modes", ({ spec }) => spec.volumeLifecycleModes?.join(",") ?? ""),
  ),
};

export const admissionPolicyRules: KindRules = { noEffect: "admission policies are not evaluated" };
export const apiServiceRules: KindRules = { noEffect: "requests are not forwarded to it" };
export const deviceRules: KindRules = { noEffect: "devices are not allocated" };
export const flowControlRules: KindRules = { noEffect: "API requests are not throttled" };
export const serviceCidrRules: KindRules = { noEffect: "the range of Service addresses is fixed" };
export const signingRequestRules: KindRules = { noEffect: "no certificate is issued" };
export const volumeAttributesClassRules: KindRules = { noEffect: "volumes are not modified" };
