import type { KindRules } from "./kind-rules.ts";

const RULES = new Map<string, KindRules>();

/** The rules of a resource such as `pods` or `deployments.apps`. */
export const rulesFor = (resourceId: string): KindRules | undefined => RULES.get(resourceId);
