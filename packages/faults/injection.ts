import { UserError } from "#base/errors";
import { parseGoDuration } from "#kube/go-duration";
import { toUnits } from "#kube/quantity";
import type { Injection } from "#protocol/messages/faults";

export const INJECTIONS = ["hang", "crash", "unready", "slow", "leak", "burn", "clear"] as const;

/** `amount` is the latency of `slow`, or what `leak` takes each second. */
export function parseInjection(type: (typeof INJECTIONS)[number], amount?: string): Injection {
  if (type === "slow") {
    const latencyMs = parseGoDuration(amount ?? "1s") ?? 0;
    if (latencyMs > 0 && latencyMs <= 3_600_000) return { type, latencyMs };
    throw new UserError(`slow takes a duration of up to 1h, such as 500ms, not ${JSON.stringify(amount)}`);
  }
  if (type === "leak") {
    const bytesPerSecond = /^\d{1,12}(\.\d+)?([KMG]i|[kMG])?$/.test(amount ?? "10Mi")
      ? toUnits(amount ?? "10Mi")
      : 0;
    if (bytesPerSecond > 0 && bytesPerSecond <= 2 ** 30) return { type, bytesPerSecond };
    throw new UserError(
      `leak takes a size a second of up to 1Gi, such as 10Mi, not ${JSON.stringify(amount)}`,
    );
  }
  if (amount !== undefined) throw new UserError(`${type} takes no amount`);
  return { type };
}
