// Rules: the faults that are not done to processes, but hold for whatever matches them until they end.
import { sum } from "#base/collections";
import { plural } from "#base/words";
import { groupOf } from "#protocol/names/component-names";
import type { EnforcerName } from "./definition.ts";
import type { FaultOptions } from "./options.ts";

export interface FaultRule {
  /** Counts from 1 in each run of a cluster. */
  readonly id: number;
  readonly enforcer: EnforcerName;
  readonly verb: string;
  /** Spelt as `canonicalTarget` spells it, like `options.from`. */
  readonly target: string;
  readonly amount: number;
  readonly options: FaultOptions;
}

/** The number of packets or requests of one peer that a rule applied to. */
export interface RuleHit {
  /** A target such as `pod/web-0` or `node/node-1`, or a few words for anything else. */
  readonly peer: string;
  /** For packets, their other end: one of the things that the rule's target means. */
  readonly target?: string;
  readonly count: number;
}

/** What a rule has struck since it began. */
export interface RuleImpact {
  /** The pods that the target has meant, each as a target. Absent if the target does not name pods. */
  readonly pods?: readonly string[];
  /** A rule without hits has changed nothing. */
  readonly hits: readonly RuleHit[];
}

/** A rule with its history, as `status` and `run.json` have it. */
export interface RuleRecord extends FaultRule, RuleImpact {
  readonly fromMs: number;
  /** Absent while the rule is in force. */
  readonly toMs?: number;
}

/** The rules in the supervisor's status: those in force and the latest that have ended, oldest first. */
export const rulesIn = ({ rulesJson }: { readonly rulesJson?: string }): RuleRecord[] =>
  JSON.parse(rulesJson || "[]") as RuleRecord[];

export const isInForce = ({ toMs }: RuleRecord): boolean => toMs === undefined;

/** Whether the packets were those between a pod and its node's agent. */
export const isOfProbes = ({ peer, target = "" }: RuleHit): boolean =>
  [peer, target].some((end) => groupOf(end) === "node-agent");

/** Completes "it has struck …", as in "340 packets of 3 pods". */
export function impactText({ enforcer, hits, pods }: RuleRecord): string {
  const struck = plural(
    sum(hits, ({ count }) => count),
    enforcer === "traffic" ? "packet" : "request",
  );
  return pods ? `${struck} of ${plural(pods.length, "pod")}` : struck;
}
