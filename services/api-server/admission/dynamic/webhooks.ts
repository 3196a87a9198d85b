// Upstream: the dispatchers in staging/src/k8s.io/apiserver/pkg/admission/plugin/webhook/mutating and validating.
import { messageOf } from "#base/errors";
import { sameJson } from "#kube/meta";
import {
  mutatingWebhookConfigurations,
  validatingWebhookConfigurations,
  type Resource,
} from "#kube/resources";
import type { MutatingWebhook, MutatingWebhookConfiguration } from "#kube/types";
import { cloneJson } from "../../codec/json.ts";
import { internalError } from "../../errors/api-errors.ts";
import { applyJsonPatch } from "../../patch/json-patch.ts";
import type { AdmissionAttributes, AdmissionPlugin } from "../plugin.ts";
import { sortedByName, type DynamicAdmissionDeps } from "./deps.ts";
import { matchRequest } from "./matching.ts";
import { isExemptAtStartUp } from "./start-up.ts";
import { WebhookCaller, type MatchedWebhook, type WebhookOutcome } from "./webhook-caller.ts";

/** No webhook is called for this group, so that a broken one can always be removed. */
const EXEMPT_GROUP = "admissionregistration.k8s.io";

/** The stored webhooks of one kind of configuration. */
class WebhookSource {
  private readonly configurations: () => readonly MutatingWebhookConfiguration[];

  constructor(
    { id }: Resource<unknown>,
    private readonly deps: DynamicAdmissionDeps,
  ) {
    this.configurations = sortedByName(deps.cache.collection(id));
  }

  anyMatches(attributes: AdmissionAttributes): boolean {
    return this.configurations().length > 0 && !this.matching(attributes).next().done;
  }

  /** Yields in the order of calling. Each webhook is matched only when its turn comes, as the object then is. */
  *matching(attributes: AdmissionAttributes): Generator<MatchedWebhook> {
    if (attributes.resource.group === EXEMPT_GROUP) return;
    for (const configuration of this.configurations()) {
      if (isExemptAtStartUp(attributes, configuration, this.deps)) continue;
      for (const webhook of configuration.webhooks ?? []) {
        const { rules: resourceRules = [], matchPolicy, namespaceSelector, objectSelector } = webhook;
        const criteria = { resourceRules, matchPolicy, namespaceSelector, objectSelector };
        const version = matchRequest(criteria, attributes, this.deps.registry);
        if (version) yield { configuration, webhook, version };
      }
    }
  }
}

/** Which of a request's webhooks are to be called a second time. */
class Reinvocations {
  /** The object as the first round left it. */
  lastOutput: unknown;
  private readonly willing = new Set<string>();
  private readonly due = new Set<string>();

  called({ configuration, webhook }: MatchedWebhook): void {
    if (webhook.reinvocationPolicy === "IfNeeded")
      this.willing.add(`${configuration.metadata.name}/${webhook.name}`);
  }

  objectChanged(): void {
    for (const key of this.willing) this.due.add(key);
  }

  isDue({ configuration, webhook }: MatchedWebhook): boolean {
    return this.due.has(`${configuration.metadata.name}/${webhook.name}`);
  }
}

/** Applies a webhook's patch, and returns whether that changed the object. No failure policy excuses a bad patch. */
async function applyPatch({ name }: MutatingWebhook, { objects, patch }: WebhookOutcome): Promise<boolean> {
  if (patch.length === 0) return false;
  if (!objects.replaceObject) {
    throw internalError(
      `admission webhook "${name}" attempted to modify the object, which is not supported for this operation`,
    );
  }
  try {
    const patched = applyJsonPatch(objects.object, patch);
    if (sameJson(patched, objects.object)) return false;
    await objects.replaceObject(patched);
    return true;
  } catch (error) {
    throw internalError(
      `admission webhook "${name}" returned a patch that cannot be applied: ${messageOf(error)}`,
    );
  }
}

/** Calls the mutating webhooks one after another. If one changes the object, the whole chain runs once more. */
export function mutatingWebhooks(deps: DynamicAdmissionDeps): AdmissionPlugin {
  const source = new WebhookSource(mutatingWebhookConfigurations, deps);
  const caller = new WebhookCaller("admit", deps);
  const firstRounds = new WeakMap<AdmissionAttributes, Reinvocations>();
  return {
    name: "MutatingAdmissionWebhook",
    handles: (attributes) => source.anyMatches(attributes),
    async mutate(attributes) {
      const isSecondRound = attributes.reinvocation === "running";
      const reinvocations = firstRounds.get(attributes) ?? new Reinvocations();
      // The built-in plugins have just run again, and may have changed the object too.
      if (isSecondRound && !sameJson(attributes.object, reinvocations.lastOutput))
        reinvocations.objectChanged();

      for (const matched of source.matching(attributes)) {
        if (isSecondRound && !reinvocations.isDue(matched)) continue;
        const outcome = await caller.call(matched, attributes);
        if (!outcome) continue;
        if (await applyPatch(matched.webhook, outcome)) {
          reinvocations.objectChanged();
          attributes.reinvocation ??= "wanted";
        }
        reinvocations.called(matched);
      }
      if (attributes.reinvocation !== "wanted") return;
      reinvocations.lastOutput = cloneJson(attributes.object);
      firstRounds.set(attributes, reinvocations);
    },
  };
}

/** Calls the validating webhooks all at once. Of those that refuse, the first in their order is reported. */
export function validatingWebhooks(deps: DynamicAdmissionDeps): AdmissionPlugin {
  const source = new WebhookSource(validatingWebhookConfigurations, deps);
  const caller = new WebhookCaller("validating", deps);
  return {
    name: "ValidatingAdmissionWebhook",
    handles: (attributes) => source.anyMatches(attributes),
    async validate(attributes) {
      const calls = [...source.matching(attributes)].map((matched) => caller.call(matched, attributes));
      await Promise.allSettled(calls);
      for (const call of calls) await call;
    },
  };
}
