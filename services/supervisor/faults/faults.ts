import type { ComponentDeps } from "#base/component-deps";
import { UserError } from "#base/errors";
import { KeyedMutex } from "#base/keyed-mutex";
import { realMs } from "#base/time";
import type { FaultVerb, RemedyVerb } from "#faults/table";
import {
  acceptsTarget,
  definitionOf,
  FAULT_VERBS,
  faultsUndoneBy,
  isFaultVerb,
  isRemedyVerb,
  MAX_FAULT_MS,
  outageCausedBy,
} from "#faults/verbs";
import type { FaultEntryInit, FaultRequest } from "#proto/supervisor";
import { nodeOf } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import type { Components } from "../components/components.ts";
import type { SupervisedProcess } from "../components/supervised-process.ts";
import type { Machines } from "../machines/machines.ts";
import { ActiveFaults } from "./active-faults.ts";
import * as allEffects from "./effects/all.ts";
import type { EffectContext, FaultEffect, Selection } from "./effects/effect.ts";
import { NodeOutages } from "./effects/node-outages.ts";
import { resolveTarget } from "./targets.ts";

const MAX_LOG_ENTRIES = 1000;
const EFFECTS: Readonly<Record<FaultVerb, FaultEffect>> = allEffects;

/** The processes on which a remedy undid each of its faults. */
type Undone = ReadonlyMap<FaultVerb, readonly SupervisedProcess[]>;

const namesOf = (processes: readonly SupervisedProcess[]): string[] => [
  ...new Set(processes.map(({ name }) => name)),
];

function checkAmount(verb: FaultVerb, amount: number): void {
  const { parameter } = definitionOf(verb);
  if (parameter && !(amount > 0 && amount <= parameter.max)) throw new UserError(parameter.outOfRange);
}

/** Throws unless at least one of the faults can be done to the target. */
function checkTarget(verbs: readonly FaultVerb[], target: string): void {
  if (verbs.some((verb) => acceptsTarget(verb, target))) return;
  const reason = verbs.flatMap((verb) => definitionOf(verb).wrongTarget?.(target) ?? []).at(-1);
  throw new UserError(reason ?? `${target} is not a target of ${verbs.join(" or ")}`);
}

/** Applies and undoes the faults of the table, one change at a time, and keeps the fault log. */
export class Faults {
  readonly log: FaultEntryInit[] = [];
  readonly outages: NodeOutages;
  private readonly context: EffectContext;
  private readonly active = new ActiveFaults();
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly components: Components,
    private readonly nodes: () => readonly NodeConfig[],
    machines: Machines,
    private readonly deps: ComponentDeps,
  ) {
    this.outages = new NodeOutages(components, machines);
    this.context = { components, machines, outages: this.outages, clock: deps.clock, log: deps.log };
  }

  /** Carries out a fault or a remedy, and returns the names of the components that it changed. */
  async apply(request: FaultRequest): Promise<string[]> {
    const { verb, target, forMs, amount } = request;
    if (!isFaultVerb(verb) && !isRemedyVerb(verb)) throw new UserError(`${verb} is not a fault`);
    if (!(forMs >= 0 && forMs <= MAX_FAULT_MS)) throw new UserError("a fault can last a day at most");
    if (isFaultVerb(verb)) {
      checkAmount(verb, amount);
      return namesOf(await this.runExclusive(() => this.applyFault(verb, request)));
    }
    const undone = await this.runExclusive(() => this.applyRemedy(verb, target));
    for (const [fault, changed] of undone) await EFFECTS[fault].untilUndone?.(changed, this.context);
    return namesOf([...undone.values()].flat());
  }

  /** Adds an entry to the fault log. Changes made by other means, such as an injection, are logged here too. */
  record(verb: string, target: string, affected: readonly SupervisedProcess[] = []): void {
    const components = namesOf(affected);
    this.deps.log.info({ target, components, object: target.startsWith("node/") ? target : undefined }, verb);
    this.log.push({ atMs: this.deps.clock.now().epochMs, verb, target, components });
    if (this.log.length > MAX_LOG_ENTRIES) this.log.shift();
  }

  /** The faults that `status` lists beside a process's state, such as "delay 500ms". */
  impairmentsOf(process: SupervisedProcess): string[] {
    return FAULT_VERBS.flatMap((verb) => EFFECTS[verb].impairmentOf?.(process, this.context) ?? []);
  }

  /** Whether an outage that was done to the whole zone is in force. */
  zoneIsDown(zone: string): boolean {
    return this.active
      .requests()
      .some(({ verb, target }) => target === `zone/${zone}` && outageCausedBy(verb));
  }

  /** Gives a new node's processes the faults in force that cover them. They end when the original faults do. */
  extendTo(added: readonly SupervisedProcess[]): void {
    for (const request of this.active.requests()) {
      if (!isFaultVerb(request.verb)) continue;
      const processes = EFFECTS[request.verb].extendTo?.(added, request) ?? [];
      this.active.add(request, { nodes: [], processes });
    }
  }

  /** Kills a node that is being removed from the cluster, and forgets the faults done to it. */
  async killForRemoval(node: NodeConfig, processes: readonly SupervisedProcess[]): Promise<void> {
    const selection = { nodes: [node], processes };
    await EFFECTS.kill.apply(selection, this.context, 0);
    this.outages.forget(node.name);
    this.active.remove(FAULT_VERBS, selection);
  }

  /** Runs one change at a time: a start must not overtake the kill before it, nor a fault a node's removal. */
  runExclusive<T>(change: () => Promise<T>): Promise<T> {
    return this.mutex.runExclusive(change);
  }

  private async applyFault(verb: FaultVerb, request: FaultRequest): Promise<readonly SupervisedProcess[]> {
    const { target, forMs, amount } = request;
    const effect = EFFECTS[verb];
    const named = this.resolve(target, (group) => [this.components.require(`${group}/leader`)]);
    checkTarget([verb], target);
    const processes = effect.select?.(target, named, this.context) ?? named.processes;
    const changed = await effect.apply({ nodes: named.nodes, processes }, this.context, amount);
    if (changed.length === 0) return changed;
    this.record(verb, target, this.affectedBy(verb, changed));

    const changedNodes = new Set(changed.map(({ name }) => nodeOf(name)));
    const nodes = named.nodes.filter(({ name }) => changedNodes.has(name));
    const selection = { nodes, processes: changed };
    this.active.remove(effect.supersedes?.(selection) ?? [], selection);
    this.active.add(request, { nodes: effect.isPerProcess ? [] : nodes, processes: changed });
    if (forMs > 0) {
      this.deps.clock.after(realMs(forMs), () => {
        this.runExclusive(() => this.expire(verb, request, nodes)).catch((err: unknown) =>
          this.deps.log.error({ err }, "cannot end a fault"),
        );
      });
    }
    return changed;
  }

  /** Undoes a timed fault, except where it has since been undone or replaced by a later request. */
  private async expire(verb: FaultVerb, request: FaultRequest, nodes: readonly NodeConfig[]): Promise<void> {
    const remaining = this.active.causedBy(request, { nodes, processes: this.components.all });
    this.active.remove([verb], remaining);
    const changed = await this.undo(verb, remaining);
    this.recordRemedy(definitionOf(verb).remedy, request.target, new Map([[verb, changed]]));
  }

  private async applyRemedy(remedy: RemedyVerb, target: string): Promise<Undone> {
    // A leader that had a fault may lead no longer, so `GROUP/leader` means whichever replica needs the remedy.
    const named = this.resolve(target, (group) => this.components.replicasOf(group));
    const faults = faultsUndoneBy(remedy);
    checkTarget(faults, target);
    const undone = new Map<FaultVerb, readonly SupervisedProcess[]>();
    for (const verb of faults.filter((fault) => acceptsTarget(fault, target))) {
      const processes = EFFECTS[verb].selectToUndo?.(target, named, this.context) ?? named.processes;
      undone.set(verb, await this.undo(verb, { nodes: named.nodes, processes }));
    }
    this.recordRemedy(remedy, target, undone);
    return undone;
  }

  private async undo(verb: FaultVerb, selection: Selection): Promise<readonly SupervisedProcess[]> {
    const changed = await EFFECTS[verb].undo(selection, this.context);
    this.active.remove([verb], { nodes: selection.nodes, processes: changed });
    return changed;
  }

  private recordRemedy(remedy: RemedyVerb, target: string, undone: Undone): void {
    const affected = [...undone].flatMap(([verb, changed]) => this.affectedBy(verb, changed));
    if (affected.length > 0) this.record(remedy, target, affected);
  }

  private affectedBy(verb: FaultVerb, changed: readonly SupervisedProcess[]): readonly SupervisedProcess[] {
    return EFFECTS[verb].affectedBy?.(changed, this.context) ?? changed;
  }

  private resolve(target: string, leaderOf: (group: string) => readonly SupervisedProcess[]): Selection {
    const { all } = this.components;
    const { nodes, components } = resolveTarget(target, {
      nodes: this.nodes(),
      components: all.map(({ name }) => name),
      leaderOf: (group) => namesOf(leaderOf(group)),
    });
    const names = new Set(components);
    return { nodes, processes: all.filter(({ name }) => names.has(name)) };
  }
}
