import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import type { EnforcerName } from "#faults/definition";
import { OPTION_NAMES, optionOf } from "#faults/options";
import { describeFault, type CheckedRequest } from "#faults/request";
import { isInForce, type FaultRule, type RuleImpact, type RuleRecord } from "#faults/rules";
import { sameJson } from "#kube/meta";

const MAX_RULES_IN_FORCE = 32;
const MAX_ENDED_RULES = 200;
/** After this long, the last reading of a rule's impact stands. */
const READ_TIMEOUT = realSeconds(2);

/** Puts one kind of rule into effect. Its calls to `check` and `enforce` never overlap. */
export interface RuleEnforcer {
  /** Throws a `UserError` if this cluster cannot have the rule, as when its target does not exist. */
  check(rule: FaultRule): void | Promise<void>;
  /** Replaces all of its rules, and resolves once they are in force. If it rejects, it is given the earlier ones again. */
  enforce(rules: readonly FaultRule[]): Promise<void>;
  /** What each rule has struck since it began, by id. `isFinal` asks for a fresh reading, as a rule is about to end. */
  impacts(isFinal: boolean): Promise<ReadonlyMap<number, RuleImpact>>;
}

export type RuleEnforcers = Readonly<Partial<Record<EnforcerName, RuleEnforcer>>>;

const IDENTIFYING = OPTION_NAMES.filter((name) => optionOf(name).identifies);

const isSameFault = (a: FaultRule, b: FaultRule): boolean =>
  a.verb === b.verb &&
  a.target === b.target &&
  IDENTIFYING.every((name) => a.options[name] === b.options[name]);

/** The rules of a cluster, past and present. The caller makes one change at a time. */
export class Rules {
  private readonly records = new Map<number, RuleRecord>();
  private lastId = 0;

  constructor(
    private readonly enforcers: RuleEnforcers,
    private readonly deps: Pick<ComponentDeps, "clock" | "log">,
  ) {}

  /** Oldest first. Their impacts are as of the last `readImpacts`. */
  get all(): RuleRecord[] {
    return [...this.records.values()];
  }

  /** Adds a rule, in place of an earlier one for the same fault. Gives undefined if it is in force already. */
  async add(request: CheckedRequest, enforcer: EnforcerName): Promise<FaultRule | undefined> {
    const { verb, target, amount, options } = request;
    const rule: FaultRule = { id: this.lastId + 1, enforcer, verb, target, amount, options };
    const inForce = this.all.filter(isInForce);
    const replaced = inForce.filter((other) => isSameFault(rule, other));
    if (replaced.some((other) => other.amount === amount && sameJson(other.options, options)))
      return undefined;
    if (inForce.length - replaced.length >= MAX_RULES_IN_FORCE)
      throw new UserError(
        `at most ${MAX_RULES_IN_FORCE} such faults can be in force at once; heal one first`,
      );
    const own = this.enforcers[enforcer];
    if (!own) throw new UserError(`this cluster cannot ${describeFault(rule)}`);
    await own.check(rule);
    this.lastId = rule.id;
    await this.change(enforcer, replaced, [rule]);
    return rule;
  }

  /** Ends the rules in force that match, and gives them. */
  async end(matches: (rule: FaultRule) => boolean): Promise<FaultRule[]> {
    const ended = this.all.filter((rule) => isInForce(rule) && matches(rule));
    for (const enforcer of new Set(ended.map((rule) => rule.enforcer))) {
      const own = ended.filter((rule) => rule.enforcer === enforcer);
      await this.change(enforcer, own, []);
    }
    for (const { id } of this.all.filter((rule) => !isInForce(rule)).slice(0, -MAX_ENDED_RULES))
      this.records.delete(id);
    return ended;
  }

  /** Brings the impacts of the rules in force up to date. It costs nothing while there is none. */
  async readImpacts(isFinal = false): Promise<void> {
    const names = new Set(this.all.filter(isInForce).map(({ enforcer }) => enforcer));
    if (names.size === 0) return;
    const read = async (name: EnforcerName): Promise<void> => {
      try {
        for (const [id, impact] of (await this.enforcers[name]?.impacts(isFinal)) ?? [])
          this.update(id, impact);
      } catch (err) {
        this.deps.log.warn({ err }, "cannot read what the faults have struck");
      }
    };
    await this.deps.clock.atMost(READ_TIMEOUT, Promise.all([...names].map(read)));
  }

  private async change(
    name: EnforcerName,
    ended: readonly FaultRule[],
    added: readonly FaultRule[],
  ): Promise<void> {
    const enforcer = this.enforcers[name];
    if (ended.length > 0) await this.readImpacts(true);
    const before = this.all.filter((rule) => isInForce(rule) && rule.enforcer === name);
    const fromMs = this.deps.clock.now().epochMs;
    try {
      await enforcer?.enforce([
        ...before.filter(({ id }) => !ended.some((rule) => rule.id === id)),
        ...added,
      ]);
    } catch (error) {
      await enforcer?.enforce(before);
      throw error;
    }
    const toMs = this.deps.clock.now().epochMs;
    for (const { id } of ended) this.update(id, { toMs });
    for (const rule of added) this.records.set(rule.id, { ...rule, fromMs, hits: [] });
  }

  private update(id: number, change: Partial<RuleRecord>): void {
    const record = this.records.get(id);
    if (record) this.records.set(id, { ...record, ...change });
  }
}
