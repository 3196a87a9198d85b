import { addTo } from "#base/collections";
import { UserError } from "#base/errors";
import { apiFaultOf } from "#faults/api-rules";
import type { FaultRule, RuleImpact } from "#faults/rules";
import { formatTarget } from "#faults/targets";
import { suggestion } from "#input/validate";
import type { ApiFault } from "#protocol/messages/api-access";
import type { Components } from "../components/components.ts";
import type { SupervisedProcess } from "../components/supervised-process.ts";
import type { RuleEnforcer } from "./rules.ts";

/** Has the API server do faults to service accounts' requests. They are part of its link, so they outlast its restarts. */
export class ApiEnforcer implements RuleEnforcer {
  /** The faults in force by id, each with its hits by peer. */
  private inForce = new Map<number, { readonly fault: ApiFault; readonly hits: Map<string, number> }>();

  constructor(private readonly components: Components) {}

  async check(rule: FaultRule): Promise<void> {
    const { namespace, name } = apiFaultOf(rule).account;
    const known = await this.server.client().listServiceAccounts(namespace);
    if (known.includes(name)) return;
    throw new UserError(
      `ServiceAccount ${name} was not found in namespace ${namespace}${suggestion(name, known, "")}`,
    );
  }

  async enforce(rules: readonly FaultRule[]): Promise<void> {
    const faults = rules.map(apiFaultOf);
    const hitsOf = (id: number): Map<string, number> =>
      this.inForce.get(id)?.hits ?? new Map<string, number>();
    this.inForce = new Map(faults.map((fault) => [fault.id, { fault, hits: hitsOf(fault.id) }]));
    this.server.impair({ apiFaultsJson: JSON.stringify(faults) });
    await this.components.flushed([this.server]);
  }

  async impacts(): Promise<ReadonlyMap<number, RuleImpact>> {
    const { server } = this;
    const isAnswering = server.state === "running" && !server.paused;
    for (const { id, pod, count } of isAnswering ? await server.client().takeApiFaultHits() : []) {
      const rule = this.inForce.get(id);
      if (!rule) continue;
      const { namespace } = rule.fault.account;
      addTo(
        rule.hits,
        pod ? formatTarget({ kind: "Pod", namespace, name: pod }) : "a client that is no pod",
        count,
      );
    }
    return new Map(
      [...this.inForce].map(([id, { hits }]) => [
        id,
        { hits: [...hits].map(([peer, count]) => ({ peer, count })) },
      ]),
    );
  }

  private get server(): SupervisedProcess {
    return this.components.require("api-server");
  }
}
