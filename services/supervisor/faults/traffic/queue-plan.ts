// Works out which queues the flows of one network namespace need.
import { MAX_DELAY_MS, type Delay } from "../../delay-line/frames.ts";
import { rangeHolds, type Addresses, type Flow } from "./flows.ts";

/** A packet of a flow, which was to wait in the queue `before`, now waits in `after`. */
export interface DelayStep {
  readonly before?: Delay;
  readonly after: Delay;
}

export interface RateQueue {
  /** Stays the same for as long as the rule does. */
  readonly key: string;
  readonly bitsPerSecond: number;
  /** The address whose packets the queue takes. Absent if it takes the whole flow. */
  readonly address?: string;
}

export const keyOfDelay = ({ delayMs, jitterMs }: Delay): string => `${delayMs} ${jitterMs}`;

const holds = (addresses: Addresses, ip: string): boolean =>
  addresses?.some((range) => rangeHolds(range, ip)) ?? true;

/** The distinct sets of flows that an address can belong to at one end. */
function membershipsAt(end: "sources" | "destinations", flows: readonly Flow[]): boolean[][] {
  // No pod has the first address of a range, so it stands for the rest of that range. "" is any other address.
  const samples = new Set([
    "",
    ...flows.flatMap((flow) => flow[end] ?? []).map((each) => each.replace("/24", "")),
  ]);
  const memberships = [...samples].map((ip) => flows.map((flow) => holds(flow[end], ip)));
  return [...new Map(memberships.map((each) => [each.join(), each])).values()];
}

/** The delays of overlapping flows add up. Gives each delaying flow the steps that its packets can take. */
export function delayStepsOf(all: readonly Flow[]): Map<Flow, DelayStep[]> {
  const flows = all.filter(({ action }) => action.type === "delay");
  const steps = new Map(flows.map((flow) => [flow, new Map<string, DelayStep>()]));
  const destinations = membershipsAt("destinations", flows);
  for (const source of membershipsAt("sources", flows)) {
    for (const destination of destinations) {
      let before: Delay | undefined;
      for (const [index, flow] of flows.entries()) {
        if (!source[index] || !destination[index] || flow.action.type !== "delay") continue;
        const after = {
          delayMs: Math.min(MAX_DELAY_MS, (before?.delayMs ?? 0) + flow.action.delayMs),
          jitterMs: Math.min(MAX_DELAY_MS, (before?.jitterMs ?? 0) + flow.action.jitterMs),
        };
        steps.get(flow)?.set(before ? keyOfDelay(before) : "", { before, after });
        before = after;
      }
    }
  }
  return new Map([...steps].map(([flow, own]) => [flow, [...own.values()]]));
}

export function rateQueuesOf(flow: Flow): RateQueue[] {
  const { action, ruleId, isFromTarget = false } = flow;
  if (action.type !== "throttle") return [];
  const { bitsPerSecond, per } = action;
  const addresses = (per && flow[per]) ?? [undefined];
  return addresses.map((address) => ({
    key: `${ruleId} ${isFromTarget} ${address}`,
    bitsPerSecond,
    address,
  }));
}
