// The forms of the faults that act on packets.
import { UserError } from "#base/errors";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";
import type { RuleForm } from "./definition.ts";
import type { OptionName } from "./options.ts";
import { kindOfTarget, type TargetKind } from "./targets.ts";

const check: RuleForm["check"] = ({ target, amount, options: { from, jitter = 0 } }) => {
  if (target === HOLLOW_HOST || from === HOLLOW_HOST)
    throw new UserError("hollow nodes send and receive no packets");
  if (from !== undefined && !["pods", "node"].includes(kindOfTarget(from))) {
    throw new UserError(
      `--from takes svc/NAME, deploy/NAME, sts/NAME, ds/NAME, pod/NAME, node/NAME or zone/NAME, not ${JSON.stringify(from)}`,
    );
  }
  if (from === target && /^node\//.test(target))
    throw new UserError(`${target} has no link to itself; name another node, or pods`);
  if (jitter > amount) throw new UserError("the jitter can be at most as long as the delay");
};

/** A fault on the traffic to `targets` from anyone or from one peer, and on the traffic to nodes from one peer. */
export function trafficRules(
  done: string,
  own: readonly OptionName[],
  targets: readonly TargetKind[] = ["pods", "dns"],
): RuleForm[] {
  const form = { enforcer: "traffic", options: ["from", ...own], done, check } as const;
  return [
    { ...form, targets },
    { ...form, targets: ["node"], onlyWith: "from" },
  ];
}
