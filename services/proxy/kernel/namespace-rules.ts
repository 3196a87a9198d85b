import { messageOf } from "#base/errors";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import type { Frontend } from "./frontends.ts";
import { Ruleset } from "./ruleset.ts";
import { before, TABLE, transactionsOf, type Change } from "./statements.ts";
import { attachHooks, createMaps, deleteObjects, nextGeneration, objectsIn } from "./table-layout.ts";
import { addFlowChecks, LIST_UDP_FLOWS, staleFlowFilters, type FlowChecks } from "./udp-flows.ts";

export interface RuleSource {
  /** The index of the node whose namespace it is. Absent for the control plane's. */
  readonly nodeIndex?: number;
  readonly serviceKeys: () => Iterable<string>;
  readonly frontendsOf: (serviceKey: string) => readonly Frontend[];
}

/** Keeps the Services table of one network namespace up to date. */
export class NamespaceRules {
  /** What the kernel holds. Undefined before the first sync, and after one that failed. */
  private ruleset: Ruleset | undefined;
  private isTableExpected = false;
  private readonly changedServices = new Set<string>();
  private readonly flowChecks: FlowChecks = new Map();

  constructor(
    private readonly namespace: Pick<NetworkNamespace, "nft" | "conntrack" | "forgetConnections">,
    private readonly source: RuleSource,
  ) {}

  markChanged(serviceKey: string): void {
    this.changedServices.add(serviceKey);
  }

  /** Applies what has changed. Calls must not overlap. After a failure, the next call builds the table afresh. */
  async sync(): Promise<void> {
    const { ruleset } = this;
    this.ruleset = undefined;
    if (ruleset) await this.apply(this.update(ruleset, this.changedServices));
    this.ruleset = ruleset ?? (await this.createTable()) ?? (await this.replaceTable());
    await this.deleteStaleFlows();
  }

  /** Sets up a namespace that has no table in one call of nft. Gives undefined if it has one. */
  private async createTable(): Promise<Ruleset | undefined> {
    if (this.isTableExpected) return undefined;
    this.isTableExpected = true;
    try {
      return await this.build(1, `create table ${TABLE}`);
    } catch (error) {
      if (messageOf(error).includes("File exists")) return undefined;
      throw error;
    }
  }

  /** The old rules carry traffic until the new ones are whole. */
  private async replaceTable(): Promise<Ruleset> {
    await this.namespace.nft(`add table ${TABLE}`);
    const old = objectsIn(await this.namespace.nft(`list table ${TABLE}`, ["--terse"]));
    const ruleset = await this.build(nextGeneration(old));
    await this.apply(deleteObjects(old.filter(({ name }) => !ruleset.uses(name))));
    return ruleset;
  }

  private async build(generation: number, ...firstStatements: string[]): Promise<Ruleset> {
    const ruleset = new Ruleset(generation);
    await this.apply([
      before(...firstStatements),
      createMaps(generation),
      ...this.update(ruleset, this.source.serviceKeys()),
      attachHooks(this.source.nodeIndex, generation),
    ]);
    return ruleset;
  }

  private update(ruleset: Ruleset, serviceKeys: Iterable<string>): readonly Change[] {
    const services = [...serviceKeys].map((key) => [key, this.source.frontendsOf(key)] as const);
    this.changedServices.clear();
    const { changes, frontends } = ruleset.update(services);
    addFlowChecks(this.flowChecks, frontends);
    return changes;
  }

  private async apply(changes: readonly Change[]): Promise<void> {
    for (const script of transactionsOf(changes)) await this.namespace.nft(script);
  }

  private async deleteStaleFlows(): Promise<void> {
    const { namespace, flowChecks } = this;
    if (flowChecks.size === 0) return;
    const filters = staleFlowFilters(await namespace.conntrack(LIST_UDP_FLOWS), flowChecks);
    for (const filter of filters) await namespace.forgetConnections(filter);
    flowChecks.clear();
  }
}
