// Decides how a Service is doing, and an object that leads to Services.
import { plural } from "#base/words";
import { asClause } from "#diagnosis/finding";
import { formatSelector } from "#kube/selectors";
import { titleOf } from "../page-state.ts";
import { countsOf, countWords, POD_STATES, type PodState } from "../pod-states.ts";
import type { Health } from "../protocol.ts";
import type { ServiceSummary } from "./service-summaries.ts";

export interface EndpointState {
  readonly isReady: boolean;
  /** Absent if it is no known pod. */
  readonly state?: PodState;
  readonly isHollow?: boolean;
}

export interface ServiceFacts {
  readonly endpoints: readonly EndpointState[];
  /** The workloads whose pod template its selector matches. They are needed only if it has no endpoints. */
  readonly selected: readonly { readonly name: string; readonly desired: number }[];
  /** Set if the proxy carries the Service's traffic, and is down. */
  readonly isProxyDown?: boolean;
}

function withoutEndpoints({ selector }: ServiceSummary, { selected }: ServiceFacts): Health {
  const text = "No endpoints";
  const [first] = selected;
  if (!selector) return { tone: "bad", text, cause: "It has no selector, and no EndpointSlice of your own" };
  if (!first)
    return {
      tone: "bad",
      text,
      cause: `Its selector ${formatSelector({ matchLabels: selector })} matches no pod`,
    };
  return selected.every(({ desired }) => desired === 0)
    ? { tone: "warn", text, cause: `${first.name} wants no pods` }
    : { tone: "bad", text, cause: `${first.name} has no running pod` };
}

export function serviceHealth(service: ServiceSummary, facts: ServiceFacts): Health {
  const { endpoints, isProxyDown } = facts;
  if (service.externalName) return { tone: "idle", text: `Alias of ${service.externalName}` };
  if (endpoints.length === 0) return withoutEndpoints(service, facts);
  const ready = endpoints.filter(({ isReady }) => isReady);
  const text = `${ready.length} of ${plural(endpoints.length, "endpoint")} ready`;
  if (ready.length === 0) return { tone: "bad", text };
  if (isProxyDown) return { tone: "bad", text: "Its proxy is down", cause: text };
  const dead = ready.flatMap(({ state }) => (state && POD_STATES[state].tone === "bad" ? state : []));
  if (dead.length > 0) {
    const cause = `Pods that still get its traffic: ${countWords(countsOf(dead))}`;
    return {
      tone: "bad",
      text: `${dead.length} of ${plural(ready.length, "endpoint")} cannot answer`,
      cause,
    };
  }
  const hollow = ready.filter(({ isHollow }) => isHollow).length;
  if (hollow > 0)
    return {
      tone: "warn",
      text: `${hollow} of ${plural(ready.length, "endpoint")} hollow`,
      cause: "A hollow pod refuses connections",
    };
  // Nothing here checks an address that is not a pod's.
  return ready.every(({ state }) => state)
    ? { tone: "good", text }
    : { tone: "idle", text: `${text}, not checked` };
}

export const MISSING: Health = { tone: "bad", text: "Does not exist" };

/** The health of an Ingress, a Gateway or an HTTPRoute. `leadsTo` has the health of each object behind it, by key. */
export function entryHealth(
  { kind, servedBy }: ServiceSummary,
  leadsTo: ReadonlyMap<string, Health>,
  isControllerDown: boolean,
): Health {
  const text = `Leads to ${plural(leadsTo.size, kind === "Gateway" ? "route" : "Service")}`;
  if (isControllerDown && servedBy !== "other") return { tone: "bad", text: "Its controller is down" };
  for (const tone of ["bad", "warn"] as const) {
    const [key, health] = [...leadsTo].find(([, each]) => each.tone === tone) ?? [];
    if (!key || !health) continue;
    return { tone, text: `${titleOf(key)}: ${asClause({ summary: health.text })}` };
  }
  if (!servedBy) return { tone: "warn", text: "No controller serves it yet" };
  return servedBy === "other"
    ? { tone: "idle", text: `${text}, by your own controller` }
    : { tone: "good", text };
}
