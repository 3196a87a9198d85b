// The forms of the faults that act on one service account's requests to the Kubernetes API.
import { UserError } from "#base/errors";
import { listInWords } from "#base/words";
import type { ApiFault, ApiFaultEffect } from "#protocol/messages/api-access";
import type { RuleForm } from "./definition.ts";
import type { OptionName } from "./options.ts";
import type { FaultRule } from "./rules.ts";
import { objectTargetOf } from "./targets.ts";

const STATUSES = [409, 429, 500, 503];
const DEFAULT_STATUS = 500;

const check: RuleForm["check"] = ({ options: { status = DEFAULT_STATUS, retryAfter, resource } }) => {
  if (!STATUSES.includes(status))
    throw new UserError(`--status must be ${listInWords(STATUSES.map(String), "or")}`);
  if (retryAfter !== undefined && (status === 409 || retryAfter % 1000 !== 0))
    throw new UserError("--retry-after takes whole seconds, and any --status but 409");
  if (resource !== undefined && !/^[a-z][a-z0-9.-]{0,316}$/.test(resource)) {
    throw new UserError(
      `--resource takes a plural in lower case, such as leases or deployments.apps, not ${JSON.stringify(resource)}`,
    );
  }
};

export const apiRule = (done: string, own: readonly OptionName[]): RuleForm => ({
  enforcer: "api",
  targets: ["service-account"],
  options: ["resource", ...own],
  done,
  check,
});

function effectOf({ verb, amount, options }: Omit<FaultRule, "id" | "enforcer">): ApiFaultEffect {
  if (verb === "expire") return { type: "expire", ms: amount };
  if (verb === "delay") return { type: options.watches ? "lag" : "delay", ms: amount };
  const { status = DEFAULT_STATUS, retryAfter = status === 429 ? 1000 : undefined } = options;
  return { type: "reject", share: amount, status, retryAfterSeconds: retryAfter && retryAfter / 1000 };
}

/** Translates a rule for the API server, which carries it out. */
export function apiFaultOf(rule: FaultRule): ApiFault {
  const { namespace = "", name = "" } = objectTargetOf(rule.target) ?? {};
  return {
    id: rule.id,
    account: { namespace, name },
    resource: rule.options.resource,
    effect: effectOf(rule),
  };
}
