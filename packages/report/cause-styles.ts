// The look of each cause of failed requests, which is the same in every chart of every run.
import type { Series } from "#charts/model";
import { SERVICE_CAUSES, type Cause } from "#load/causes";

const TONES = ["bad", "warn", "leaving", "busy", "idle"] as const;

/** The commonest causes come first, so that no two of them share a colour. */
const CAUSES: readonly string[] = [
  ...new Set<Cause>([
    ...(["timeout", "refused", "no-endpoint", "status", "reset"] as const),
    ...SERVICE_CAUSES,
    ...(["overloaded", "hollow", "proxy-down", "ingress-down"] as const),
  ]),
];

/** A cause's place in every legend. A cause of a later release comes last. */
export const rankOfCause = (cause: string): number =>
  CAUSES.includes(cause) ? CAUSES.indexOf(cause) : CAUSES.length;

/** Causes of one colour differ in their dashes. */
export function styleOfCause(cause: string): Pick<Series, "tone" | "dash"> {
  const rank = rankOfCause(cause);
  return { tone: TONES[rank % TONES.length], dash: (rank + Math.floor(rank / TONES.length)) % TONES.length };
}
