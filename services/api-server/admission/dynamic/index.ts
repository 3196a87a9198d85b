import type { AdmissionPlugin } from "../plugin.ts";
import type { DynamicAdmissionDeps } from "./deps.ts";
import { validatingAdmissionPolicy } from "./policies.ts";
import { mutatingWebhooks, validatingWebhooks } from "./webhooks.ts";

/**
 * Returns the plugins that users configure, which run after the built-in ones. None handles a request that no stored
 * webhook or policy matches, so such a request never waits.
 */
export const dynamicAdmissionPlugins = (deps: DynamicAdmissionDeps): AdmissionPlugin[] => [
  mutatingWebhooks(deps),
  validatingAdmissionPolicy(deps),
  validatingWebhooks(deps),
];
